// Tells a model's chat format from its control tokens and its template, which is never run.
#include "base/numbers.h"
#include "store/side_file.h"
#include "text/format.h"

static const chat_style *const families[] = {
    xtml_styles,    kimi_styles,     declared_styles, qwen_styles,
    harmony_styles, deepseek_styles, granite_styles,  simple_styles,
};

bool template_has(const chat_format *chat, const char *phrase) {
    return span_has(span_of_buffer(&chat->template), phrase);
}

span template_between(const chat_format *chat, const char *before, const char *after) {
    span rest = span_of_buffer(&chat->template);
    for (span_cut(&rest, before); rest.size; span_cut(&rest, before)) {
        span text = {rest.data, span_find(rest, after)};
        if (text.size == rest.size) break;
        bool code = span_has(text, "{{") || span_has(text, "}}") || span_has(text, "{%");
        if (!code && !span_has(text, " + ")) return text;
    }
    return span_of("");
}

span chat_named_token(const chat_format *chat, const char *key) {
    const json_t *token = json_object_get(chat->settings, key);
    return json_is_object(token) ? span_member(token, "content") : span_of_json(token);
}

// Revisions of a template differ in whether they escape the same text.
static void unescape(buffer *out, span source) {
    for (size_t at = 0; at < source.size; at++) {
        char next = source.data[at];
        if (next == '\\' && at + 1 < source.size && strchr("n\\'\"", source.data[at + 1]))
            next = source.data[++at] == 'n' ? '\n' : source.data[at];
        if (next != '\r') buffer_append(out, &next, 1);
    }
}

// A string, or a list of named ones.
static span template_in_settings(const json_t *settings) {
    const json_t *templates = json_object_get(settings, "chat_template"), *entry;
    size_t index;
    json_array_foreach(templates, index, entry) {
        if (span_is(span_member(entry, "name"), "default")) return span_member(entry, "template");
    }
    return span_of_json(templates);
}

static bool read_template(chat_format *chat, const char *folder, waste_error *error) {
    buffer file = {0};
    bool ok = side_file_read(folder, "chat_template.jinja", &file, error);
    unescape(&chat->template, file.data ? span_of_bytes(side_file_text(&file))
                                        : template_in_settings(chat->settings));
    buffer_free(&file);
    return ok && (!chat->template.failed || fail_memory(error));
}

static bool matches(const chat_format *chat, const chat_style *style) {
    for (const char *const *token = style->tokens; *token; token++)
        if (tokenizer_control_id(chat->words, *token) < 0) return false;
    for (const char *const *phrase = style->phrases; *phrase; phrase++)
        if (!template_has(chat, *phrase)) return false;
    if (style->foreign && template_has(chat, style->foreign)) return false;
    return !style->accepts || style->accepts(chat);
}

static const chat_style *find_style(const chat_format *chat) {
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const chat_style *style = families[i]; style->name; style++)
            if (matches(chat, style)) return style;
    return NULL;
}

static void adopt(chat_format *chat, const chat_style *style) {
    chat->style = style;
    chat->features = style->features;
    for (int i = 0; i < MAX_MARKERS; i++) {
        const char *token = style->syntax->tokens[i];
        chat->markers[i] = token ? tokenizer_control_id(chat->words, token) : -1;
    }
    for (const char *const *end = style->ends; *end; end++)
        chat_add_end(chat, tokenizer_control_id(chat->words, *end));
}

bool chat_recognize(chat_format *chat, const char *folder, waste_error *error) {
    if (!side_file_json(folder, "tokenizer_config.json", &chat->settings, error) ||
        !side_file_json(folder, "chat.json", &chat->layout, error) ||
        !read_template(chat, folder, error))
        return false;
    const chat_style *style = find_style(chat);
    if (!style) {
        error_set(&chat->refusal, WASTE_UNSUPPORTED,
                  "%s; use the option \"raw\", or describe the format in a chat.json",
                  chat->template.size ? "the model's chat template is not one that waste knows"
                                      : "the model has no chat template");
        return true;
    }
    adopt(chat, style);
    if (style == declared_styles && !chat_adopt_layout(chat, &chat->refusal)) {
        error_prefix(&chat->refusal, "chat.json");
        chat->style = NULL;
    }
    return true;
}
