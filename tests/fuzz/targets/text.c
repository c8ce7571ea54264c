// Tokenizer files with chat templates, and replies. An input's "messages", "tools", "thinking" and
// "stop" are as in a task's options.
#include "../fuzz.h"
#include "text/reply.h"

typedef struct {
    tokenizer *words;
    chat_format *chat;
} language;

static bool language_open(language *l, const char *folder) {
    l->words = tokenizer_open(folder, VOCABULARY, &failure);
    l->chat = l->words ? chat_open(folder, NULL, l->words, &failure) : NULL;
    return succeeded(l->chat);
}

static void require_utf8(const void *text, size_t size) {
    json_t *string = json_stringn(size ? text : "", size);
    REQUIRE(string);
    json_decref(string);
}

static void require_known(const language *l, const buffer *list) {
    const int32_t *ids = (const int32_t *)list->data;
    size_t count = list->size / sizeof *ids;
    for (size_t i = 0; i < count; i++) REQUIRE(ids[i] >= 0 && ids[i] < VOCABULARY);
    buffer text = {0};
    tokenizer_decode(l->words, ids, count, &text);
    require_utf8(text.data, text.size);
    buffer_free(&text);
}

// A "reply" is a list of ids, and of texts in which control tokens count.
static buffer reply_ids(const language *l, const json_t *parts) {
    buffer ids = {0};
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *part = json_array_get(parts, i);
        waste_bytes text = {json_string_value(part), json_string_length(part)};
        int32_t id = (int32_t)((uint64_t)json_integer_value(part) % VOCABULARY);
        if (text.data)
            succeeded(tokenizer_encode(l->words, text, true, &ids, &failure));
        else
            buffer_append(&ids, &id, sizeof id);
    }
    require_known(l, &ids);
    return ids;
}

// A channel only grows, and by whole characters.
static void follow(const reply_parser *reply, buffer seen[2]) {
    for (waste_channel channel = 0; channel < 2; channel++) {
        span now = span_of_bytes(reply_channel(reply, channel));
        REQUIRE(span_starts(now, span_of_buffer(&seen[channel])));
        span added = span_from(now, seen[channel].size);
        require_utf8(added.data, added.size);
        buffer_append(&seen[channel], added.data, added.size);
    }
}

static void parse_reply(const language *l, const conversation *talk, const json_t *input) {
    json_t *stops = json_array();
    if (span_member(input, "stop").size) json_array_append(stops, json_object_get(input, "stop"));
    reply_parser *reply = reply_new(l->chat, talk, stops);
    buffer ids = reply_ids(l, json_object_get(input, "reply")), seen[2] = {0};
    for (size_t i = 0; i < ids.size / sizeof(int32_t); i++) {
        if (!reply_push(reply, ((const int32_t *)ids.data)[i])) break;
        follow(reply, seen);
    }
    if (reply_in_text(reply)) succeeded(reply_lead_in(reply, &ids, &failure));
    REQUIRE(reply_finish(reply, &failure));
    follow(reply, seen);
    const char *text = reply_tool_calls(reply);
    json_t *calls = text ? json_parse(text, strlen(text), WASTE_INVALID, &failure) : NULL;
    REQUIRE(!text || json_array_size(calls) > 0);
    json_decref(calls);
    for (int i = 0; i < 2; i++) buffer_free(&seen[i]);
    buffer_free(&ids);
    reply_free(reply);
    json_decref(stops);
}

static bool converse(const language *l, const json_t *input) {
    const conversation talk = {.messages = json_object_get(input, "messages"),
                               .tools = json_object_get(input, "tools"),
                               .thinking = json_is_true(json_object_get(input, "thinking"))};
    prompt_tokens prompt;
    bool ok = succeeded(chat_render(l->chat, &talk, &prompt, &failure));
    if (ok) require_known(l, &prompt.ids);
    prompt_tokens_free(&prompt);
    parse_reply(l, ok ? &talk : NULL, input);
    return ok;
}

static bool run_tokenizer(const json_t *input) {
    const char *folder = folder_patch(input);
    language l = {0};
    bool used = folder && language_open(&l, folder) && converse(&l, input);
    chat_close(l.chat);
    tokenizer_close(l.words);
    return used;
}

static bool run_replies(const json_t *input) {
    static struct {
        const json_t *folder;
        language language;
    } opened[64];
    const json_t *folder = folder_original(input);
    if (!folder) return false;
    size_t i = 0;
    while (opened[i].folder && opened[i].folder != folder) REQUIRE(++i < COUNT_OF(opened));
    if (!opened[i].folder) REQUIRE(language_open(&opened[i].language, shelf_folder(input)));
    opened[i].folder = folder;
    return converse(&opened[i].language, input);
}

const fuzz_target tokenizer_target = {"tokenizer", run_tokenizer, folder_original};
const fuzz_target replies_target = {.name = "replies", .run = run_replies};
