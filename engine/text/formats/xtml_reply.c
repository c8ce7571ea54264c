// Reads XTML as it arrives. Nothing that a model writes is an error.
//
// `head` collects a header, after a byte that says whether it opens or closes. `stack` has the
// header of each open element, followed by its size. A call is gathered in `call_name` and either
// `members` or `call_arguments`, until the next one starts.
#include "text/formats/xtml.h"

enum { OPEN, CLOSE, SEPARATOR };

// The header of the element that ends the first `*size` bytes of the stack; steps past it.
static span element_below(const reply_parser *r, size_t *size) {
    size_t length;
    memcpy(&length, r->stack.data + *size - sizeof length, sizeof length);
    *size -= sizeof length + length;
    return (span){r->stack.data + *size, length};
}

static span tag_of(span header) {
    return span_cut(&header, " ");
}

static void unescape(buffer *out, span value) {
    while (value.size) {
        if (span_skip(&value, "&quot;")) {
            buffer_append_text(out, "\"");
            continue;
        }
        buffer_append(out, value.data, 1);
        if (!span_skip(&value, "&amp;")) value = span_from(value, 1);
    }
}

// Still escaped. A value may lack its quotes, or the last of them. NULL data if there is none.
static span attribute_of(span header, const char *key) {
    for (span_cut(&header, " "); header.size;) {
        span name = span_trim(span_cut(&header, "="));
        span value = span_cut(&header, span_skip(&header, "\"") ? "\"" : " ");
        if (span_is(name, key)) return value;
    }
    return (span){NULL, 0};
}

static bool holds_value(span tag) {
    return span_is(tag, "argument") || span_is(tag, "json");
}

static void go_to_innermost(reply_parser *r) {
    size_t size = r->stack.size;
    span tag = size ? tag_of(element_below(r, &size)) : span_of("");
    reply_go(r, span_is(tag, "think")                           ? TO_REASONING
                : holds_value(tag)                              ? TO_BODY
                : span_is(tag, "tools") || span_is(tag, "call") ? TO_NOWHERE
                                                                : TO_TEXT);
}

static void finish_call(reply_parser *r) {
    span name = span_of_buffer(&r->call_name);
    if (name.size && r->call_arguments.size)
        reply_add_call(r, span_of(""), name, span_of_buffer(&r->call_arguments));
    else if (name.size)
        reply_add_call_value(r, name, r->members);
    buffer_truncate(&r->call_name, 0);
    buffer_truncate(&r->call_arguments, 0);
    json_object_clear(r->members);
}

static bool is_word_in_any_case(span text, const char *word) {
    for (size_t i = 0; i < text.size; i++)
        if (!word[i] || (text.data[i] | 0x20) != word[i]) return false;
    return !word[text.size];
}

// NULL if the text is to stay a string.
static json_t *typed_value(reply_parser *r, span type, span text) {
    if (!type.data || span_is(type, "string")) return NULL;
    if (span_is(type, "null")) return json_null();
    if (!span_is(type, "boolean")) return reply_parse_json(r, text);
    if (is_word_in_any_case(span_trim(text), "true")) return json_true();
    return is_word_in_any_case(span_trim(text), "false") ? json_false() : NULL;
}

static void finish_value(reply_parser *r, span header) {
    span text = span_of_buffer(&r->body), escaped = attribute_of(header, "key");
    if (span_is(tag_of(header), "json")) {
        buffer_truncate(&r->call_arguments, 0);
        span_append(&r->call_arguments, text);
    } else if (escaped.data) {
        buffer key = {0};
        unescape(&key, escaped);
        json_t *value = typed_value(r, attribute_of(header, "type"), text);
        reply_set_member(r, span_of_buffer(&key), value, text);
        r->failed |= key.failed;
        buffer_free(&key);
    }
    buffer_truncate(&r->body, 0);
}

static void pop_to(reply_parser *r, size_t floor) {
    for (size_t size = r->stack.size; size > floor;) {
        span header = element_below(r, &size);
        if (holds_value(tag_of(header))) finish_value(r, header);
    }
    buffer_truncate(&r->stack, floor);
}

static void open_element(reply_parser *r, span header) {
    char *room = buffer_extend(&r->stack, header.size + sizeof header.size);
    if (!room) return;
    memcpy(room, header.data, header.size);
    memcpy(room + header.size, &header.size, sizeof header.size);
    if (!span_is(tag_of(header), "call")) return;
    finish_call(r);
    unescape(&r->call_name, attribute_of(header, "tool"));
}

// Through the nearest element with the tag, if there is one; an empty tag closes any.
static void close_element(reply_parser *r, span tag) {
    for (size_t size = r->stack.size; size;) {
        if (!span_equal(tag_of(element_below(r, &size)), tag) && tag.size) continue;
        pop_to(r, size);
        return;
    }
}

static bool mark(reply_parser *r, int marker) {
    if (marker != SEPARATOR) {
        reply_go(r, TO_HEAD);
        buffer_truncate(&r->head, 0);
        buffer_append(&r->head, &(char){(char)marker}, 1);
    } else if (r->place == TO_HEAD && r->head.size) {
        span header = span_trim(span_from(span_of_buffer(&r->head), 1));
        if (r->head.data[0] == OPEN)
            open_element(r, header);
        else
            close_element(r, tag_of(header));
        go_to_innermost(r);
        r->left_reasoning = !r->stack.size && span_is(header, "think");
    }
    return true;
}

static void start(reply_parser *r, const conversation *talk) {
    open_element(r, span_of(talk->thinking ? "think" : "response"));
    go_to_innermost(r);
}

static void finish(reply_parser *r) {
    pop_to(r, 0);
    finish_call(r);
}

const reply_syntax xtml_syntax = {.tokens = {"<|open|>", "<|close|>", "<|sep|>"},
                                  .lead_in = "<|open|>response<|sep|>",
                                  .start = start,
                                  .mark = mark,
                                  .finish = finish};
