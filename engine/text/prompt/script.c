#include "text/prompt/script.h"

script script_start(const tokenizer *words, const chat_image *images, size_t image_count,
                    waste_error *error) {
    return (script){.words = words,
                    .images = images,
                    .image_count = image_count,
                    .stable = SIZE_MAX,
                    .error = error};
}

void script_free(script *s) {
    buffer_free(&s->text);
    buffer_free(&s->segments);
}

static size_t segment_count(const script *s) {
    return s->segments.size / sizeof(script_segment);
}

static script_segment segment_at(const script *s, size_t index) {
    return ((const script_segment *)s->segments.data)[index];
}

static size_t segment_start(const script *s, size_t index) {
    return index ? segment_at(s, index - 1).end : 0;
}

static void end_segment(script *s, int32_t id, int positions) {
    if (s->text.size == segment_start(s, segment_count(s))) return;
    script_segment segment = {s->text.size, id, positions};
    buffer_append(&s->segments, &segment, sizeof segment);
}

void script_break(script *s) {
    end_segment(s, -1, 0);
}

void script_text(script *s, span text) {
    span_append(&s->text, text);
}

static size_t write_control(script *s, int32_t id, int positions) {
    span text = span_of_bytes(tokenizer_piece(s->words, id));
    script_break(s);
    script_text(s, text);
    end_segment(s, id, positions);
    return text.size;
}

void script_markup(script *s, span markup) {
    while (markup.size) {
        size_t at;
        int32_t id = tokenizer_find_control(s->words, (waste_bytes){markup.data, markup.size}, &at);
        script_text(s, (span){markup.data, at});
        if (id >= 0) at += write_control(s, id, 0);
        markup = span_from(markup, at);
    }
}

void script_fill(script *s, const char *markup, const span *texts) {
    for (const char *hole; (hole = strchr(markup, '$')); markup = hole + 1) {
        script_markup(s, (span){markup, (size_t)(hole - markup)});
        script_text(s, *texts++);
    }
    script_markup(s, span_of(markup));
}

void script_json(script *s, const json_t *value, python_layout layout) {
    python_json(&s->text, value, layout);
}

void script_arguments(script *s, const tool_call *call) {
    if (call->arguments)
        python_str(&s->text, call->arguments);
    else
        script_say(s, "{}");
}

json_t *script_parse_arguments(script *s, const chat_message *m, const tool_call *call) {
    if (json_is_object(call->arguments)) return json_incref((json_t *)call->arguments);
    span text = call->arguments ? span_of_json(call->arguments) : span_of("{}");
    waste_error cause;
    json_t *value = json_parse_request(text.data, text.size, &cause);
    if (json_is_object(value)) return value;
    if (value)
        script_fail(s, WASTE_INVALID, "messages[%zu]: the arguments of '%.*s' are not an object",
                    m->number, SPAN_QUOTED(call->name));
    else if (cause.status == WASTE_NO_MEMORY)
        s->text.failed = true;
    json_decref(value);
    return NULL;
}

void script_image(script *s) {
    if (s->images_placed++ >= s->image_count) return;
    chat_image image = s->images[s->images_placed - 1];
    int32_t pad = tokenizer_control_id(s->words, "<|media_pad|>");
    if (pad < 0) script_fail(s, WASTE_UNSUPPORTED, "the model's tokenizer has no place for images");
    script_say(s, "<|media_begin|>");
    buffer_format(&s->text, "image %dx%d", image.width, image.height);
    script_say(s, "<|media_content|>");
    write_control(s, pad, image.positions);
    script_say(s, "<|media_end|>");
}

void script_text_with_images(script *s, span text) {
    while (s->placeholders && span_has(text, IMAGE_PLACEHOLDER)) {
        script_text(s, span_cut(&text, IMAGE_PLACEHOLDER));
        script_image(s);
    }
    script_text(s, text);
}

void script_end_stable(script *s) {
    if (s->stable == SIZE_MAX) s->stable = segment_count(s);
}

bool script_finish(script *s) {
    script_end_stable(s);
    script_break(s);
    if (s->text.failed || s->segments.failed) script_fail(s, WASTE_NO_MEMORY, "out of memory");
    if (s->images_placed != s->image_count)
        script_fail(s, WASTE_INVALID, "the prompt has places for %zu images, but %zu were given",
                    s->images_placed, s->image_count);
    return !s->failed;
}

bool script_encode(script *s, prompt_tokens *prompt) {
    if (!script_finish(s)) return false;
    for (size_t i = 0; i < segment_count(s); i++) {
        script_segment segment = segment_at(s, i);
        size_t start = segment_start(s, i), position = prompt->ids.size / sizeof(int32_t);
        waste_bytes text = {s->text.data + start, segment.end - start};
        if (segment.id < 0 && !tokenizer_encode(s->words, text, false, &prompt->ids, s->error))
            return false;
        if (segment.positions) buffer_append(&prompt->image_starts, &position, sizeof position);
        for (int n = segment.positions ? segment.positions : segment.id >= 0; n > 0; n--)
            buffer_append(&prompt->ids, &segment.id, sizeof segment.id);
        if (i < s->stable) prompt->stable = prompt->ids.size / sizeof(int32_t);
    }
    return (!prompt->ids.failed && !prompt->image_starts.failed) || fail_memory(s->error);
}
