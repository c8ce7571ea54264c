#include "text/chat.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "store/side_file.h"
#include "text/format.h"

bool chat_is_end(const chat_format *chat, int32_t id) {
    size_t count;
    const int32_t *ids = chat_end_ids(chat, &count);
    for (size_t i = 0; i < count; i++)
        if (ids[i] == id) return true;
    return false;
}

void chat_add_end(chat_format *chat, int32_t id) {
    if (!chat_is_end(chat, id) && tokenizer_piece(chat->words, id).size)
        buffer_append(&chat->end_ids, &id, sizeof id);
}

// One id or a list.
static void add_configured_ends(chat_format *chat, const json_t *config) {
    const json_t *ends = json_object_get(config, "eos_token_id");
    chat_add_end(chat, side_file_id(ends));
    for (size_t i = 0; i < json_array_size(ends); i++)
        chat_add_end(chat, side_file_id(json_array_get(ends, i)));
}

static int32_t named_id(const chat_format *chat, const char *key) {
    return tokenizer_control_id(chat->words, chat_named_token(chat, key).data);
}

static bool find_ends(chat_format *chat, const char *folder, const json_t *config,
                      waste_error *error) {
    json_t *generation;
    if (!side_file_json(folder, "generation_config.json", &generation, error)) return false;
    add_configured_ends(chat, generation);
    json_decref(generation);
    add_configured_ends(chat, config);
    add_configured_ends(chat, json_object_get(config, "text_config"));
    if (!chat->end_ids.size || template_has(chat, "eos_token"))
        chat_add_end(chat, named_id(chat, "eos_token"));
    return !chat->end_ids.failed || fail_memory(error);
}

chat_format *chat_open(const char *folder, const json_t *config, const tokenizer *t,
                       waste_error *error) {
    chat_format *chat = calloc(1, sizeof *chat);
    if (!chat) return (void)fail_memory(error), NULL;
    chat->words = t;
    chat->is_kimi_k2 = span_is(span_member(config, "model_type"), "kimi_k2");
    if (!chat_recognize(chat, folder, error) || !find_ends(chat, folder, config, error)) {
        chat_close(chat);
        return NULL;
    }
    bool adds_start = json_is_true(json_object_get(chat->settings, "add_bos_token"));
    chat->start_id = adds_start ? named_id(chat, "bos_token") : tokenizer_start_id(t);
    return chat;
}

void chat_close(chat_format *chat) {
    if (!chat) return;
    buffer_free(&chat->template);
    buffer_free(&chat->end_ids);
    json_decref(chat->settings);
    json_decref(chat->layout);
    free(chat);
}

bool chat_check_size(size_t bytes, int64_t context, waste_error *error) {
    enum { MOST_BYTES_PER_TOKEN = 64 };
    return bytes <= (size_t)MAX(context * MOST_BYTES_PER_TOKEN, MIB) ||
           fail(error, WASTE_BAD_INPUT,
                "the prompt is too long: %zu bytes, for a context of %" PRId64 " tokens", bytes,
                context);
}

bool chat_render(const chat_format *chat, const conversation *talk, prompt_tokens *prompt,
                 waste_error *error) {
    *prompt = (prompt_tokens){0};
    if (!chat->style) return *error = chat->refusal, false;
    dialogue d;
    script s = script_start(chat->words, talk->images, talk->image_count, error);
    bool ok = dialogue_read(&d, talk, error);
    if (ok) chat_write(&s, chat, &d);
    ok = ok && chat_check_size(s.text.size, talk->context, error) && script_encode(&s, prompt);
    script_free(&s);
    dialogue_free(&d);
    return ok;
}

bool chat_render_raw(const chat_format *chat, waste_bytes text, const chat_image *images,
                     size_t image_count, prompt_tokens *prompt, waste_error *error) {
    *prompt = (prompt_tokens){0};
    script s = script_start(chat->words, images, image_count, error);
    script_markup(&s, span_of_bytes(tokenizer_piece(chat->words, chat->start_id)));
    s.placeholders = image_count && span_has(span_of_bytes(text), IMAGE_PLACEHOLDER);
    for (size_t i = 0; i < image_count && !s.placeholders; i++) script_image(&s);
    script_text_with_images(&s, span_of_bytes(text));
    script_break(&s);
    bool ok = script_encode(&s, prompt);
    script_free(&s);
    return ok;
}

void prompt_tokens_free(prompt_tokens *prompt) {
    buffer_free(&prompt->ids);
    buffer_free(&prompt->image_starts);
}

bool chat_states_response_format(const chat_format *chat) {
    return chat->features & HAS_RESPONSE_FORMAT;
}

const int32_t *chat_end_ids(const chat_format *chat, size_t *count) {
    *count = chat->end_ids.size / sizeof(int32_t);
    return (const int32_t *)chat->end_ids.data;
}
