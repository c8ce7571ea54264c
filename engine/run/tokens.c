// What turns a model's inputs into tokens: its tokenizer, chat format, lexicon and image settings.
// They load on first use, so that a model without them still gives logits.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "run/model.h"

static bool lock_lazy_parts(waste_model *model, waste_error *error) {
    if (!model_enter(model, error)) return false;
    process_leave();
    pthread_mutex_lock(&model->lazy_lock);
    return true;
}

static bool load_tokenizer(waste_model *model, waste_error *error) {
    if (!model->tokenizer && files_check_paths(model->files, error))
        model->tokenizer = tokenizer_open(model->manifest->path, model->design->vocabulary, error);
    return model->tokenizer;
}

static bool load_chat_format(waste_model *model, waste_error *error) {
    if (model->chat) return true;
    if (!files_check_paths(model->files, error)) return false;
    const char *text = model->manifest->config;
    json_t *config = json_parse(text, strlen(text), WASTE_DAMAGED, error);
    if (config) model->chat = chat_open(model->manifest->path, config, model->tokenizer, error);
    json_decref(config);
    return model->chat;
}

static bool load_lexicon(waste_model *model, waste_error *error) {
    if (!model->lexicon)
        model->lexicon = lexicon_new(model->tokenizer, model->design->vocabulary, error);
    return model->lexicon;
}

static bool load_vision(waste_model *model, waste_error *error) {
    if (!model->vision && files_check_paths(model->files, error))
        model->vision = vision_blueprint_new(model->manifest, model->design, error);
    return model->vision;
}

// Loads the tokenizer, and then the other part.
static bool load(waste_model *model, bool (*part)(waste_model *, waste_error *),
                 waste_error *error) {
    if (!lock_lazy_parts(model, error)) return false;
    bool ok = load_tokenizer(model, error) && part(model, error);
    pthread_mutex_unlock(&model->lazy_lock);
    return ok;
}

bool model_open_text(waste_model *model, waste_error *error) {
    return load(model, load_chat_format, error);
}

bool model_open_vision(waste_model *model, waste_error *error) {
    return load(model, load_vision, error);
}

const lexicon *model_lexicon(waste_model *model, waste_error *error) {
    return load(model, load_lexicon, error) ? model->lexicon : NULL;
}

bool model_check_ids(const waste_model *model, const int32_t *ids, size_t count,
                     waste_error *error) {
    for (size_t i = 0; i < count; i++)
        if (ids[i] < 0 || ids[i] >= model->design->vocabulary)
            return fail(error, WASTE_BAD_INPUT, "token id %" PRId32 " is not from 0 to %d", ids[i],
                        model->design->vocabulary - 1);
    return true;
}

// Hands over the bytes, which are not NULL even when there are none.
static void *finish_buffer(buffer *b, waste_error *error) {
    if (buffer_extend(b, 0)) return b->data;
    buffer_free(b);
    return (void)fail_memory(error), NULL;
}

bool waste_tokenize(waste_model *model, waste_bytes text, bool markup, int32_t **ids, size_t *count,
                    waste_error *error) {
    buffer tokens = {0};
    if (!load(model, load_tokenizer, error)) return false;
    if (!tokenizer_encode(model->tokenizer, text, markup, &tokens, error)) {
        buffer_free(&tokens);
        return false;
    }
    *count = tokens.size / sizeof **ids;
    *ids = finish_buffer(&tokens, error);
    return *ids;
}

char *waste_detokenize(waste_model *model, const int32_t *ids, size_t count, size_t *size,
                       waste_error *error) {
    if (!load(model, load_tokenizer, error) || !model_check_ids(model, ids, count, error))
        return NULL;
    buffer text = {0};
    tokenizer_decode(model->tokenizer, ids, count, &text);
    if (size) *size = text.size;
    return finish_buffer(&text, error);
}
