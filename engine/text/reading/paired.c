#include "text/reading/reader.h"

// A thinking model may open its reasoning itself. Starting there regardless keeps it from the text.
void paired_start(reply_parser *r, const conversation *talk) {
    if (!talk->thinking) return;
    reply_go(r, TO_REASONING);
    r->skips_newlines = r->syntax->pads;
}

void paired_finish(reply_parser *r) {
    if (r->place != TO_HEAD && r->place != TO_BODY) return;
    reply_go(r, TO_TEXT);
    r->syntax->read_call(r, span_of_buffer(&r->head), span_of_buffer(&r->body));
    buffer_truncate(&r->head, 0);
    buffer_truncate(&r->body, 0);
}

bool paired_mark(reply_parser *r, int marker) {
    bool in_call = r->place == TO_HEAD || r->place == TO_BODY;
    bool of_thinking = marker == THINK_OPEN || marker == THINK_CLOSE;
    // A call that the model only thinks about is not made.
    if (of_thinking ? in_call : r->place == TO_REASONING) return false;
    if ((marker == CALL_SPLIT || marker == CALL_CLOSE) && !in_call) return r->place == TO_NOWHERE;
    if (marker != CALL_SPLIT) paired_finish(r);
    static const reply_place places[MAX_MARKERS] = {
        [THINK_OPEN] = TO_REASONING, [THINK_CLOSE] = TO_TEXT, [SECTION_OPEN] = TO_NOWHERE,
        [SECTION_CLOSE] = TO_TEXT,   [CALL_OPEN] = TO_HEAD,   [CALL_SPLIT] = TO_BODY,
        [CALL_CLOSE] = TO_TEXT};
    bool in_section = marker == CALL_CLOSE && r->syntax->tokens[SECTION_OPEN];
    reply_go(r, in_section ? TO_NOWHERE : places[marker]);
    r->skips_newlines = r->syntax->pads;
    r->left_reasoning = marker == THINK_CLOSE;
    return true;
}

void paired_keep_as_text(reply_parser *r, span text) {
    r->skips_newlines = !r->channels[WASTE_CHANNEL_TEXT].size;
    reply_write(r, text);
}

void paired_read_json_call(reply_parser *r, span head, span body) {
    (void)body;
    json_t *value = reply_parse_json(r, head);
    size_t count = json_is_array(value) ? json_array_size(value) : 1, named = 0;
    for (size_t i = 0; i < count; i++) {
        const json_t *call = json_is_array(value) ? json_array_get(value, i) : value;
        span name = span_member(call, "name");
        if (name.size) reply_add_call_value(r, name, json_object_get(call, "arguments"));
        named += name.size > 0;
    }
    if (named < count) paired_keep_as_text(r, head);
    json_decref(value);
}
