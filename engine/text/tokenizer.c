#include "text/tokenizer.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "store/side_file.h"
#include "text/bpe/bpe.h"
#include "text/unicode.h"

// tokenizer.model comes last: beside a tokenizer.json, it is a SentencePiece model.
static const struct {
    const char *name;
    bool (*load)(tokenizer *t, const char *folder, span file, waste_error *error);
} sources[] = {
    {"tiktoken.model", tokenizer_load_ranks},
    {"tokenizer.json", tokenizer_load_json},
    {"tokenizer.model", tokenizer_load_ranks},
};

static bool load(tokenizer *t, const char *folder, waste_error *error) {
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        buffer file = {0};
        bool ok = side_file_read(folder, sources[i].name, &file, error);
        if (ok && !file.data) continue;
        ok = ok && (sources[i].load(t, folder, span_of_bytes(side_file_text(&file)), error) ||
                    fail_within(error, "%s/%s", folder, sources[i].name));
        buffer_free(&file);
        return ok;
    }
    return fail(error, WASTE_UNSUPPORTED,
                "%s has no tokenizer: tokenizer.json, tiktoken.model or tokenizer.model", folder);
}

tokenizer *tokenizer_open(const char *folder, int size, waste_error *error) {
    tokenizer *t = calloc(1, sizeof *t);
    if (!t) return (void)fail_memory(error), NULL;
    t->start_id = -1;
    if (vocabulary_init(&t->words, size, error) && load(t, folder, error) &&
        added_set_init(&t->controls, &t->words, TOKEN_CONTROL, error) &&
        added_set_init(&t->added_words, &t->words, TOKEN_WORD, error))
        return t;
    tokenizer_close(t);
    return NULL;
}

void tokenizer_close(tokenizer *t) {
    if (!t) return;
    vocabulary_free(&t->words);
    added_set_free(&t->controls);
    added_set_free(&t->added_words);
    for (int i = 0; i < t->splitter_count; i++) splitter_free(&t->splitters[i]);
    free(t);
}

bool tokenizer_add_pattern(tokenizer *t, span source, waste_error *error) {
    if (t->splitter_count == MAX_SPLITTERS)
        return fail(error, WASTE_UNSUPPORTED, "more than %d splitting steps", MAX_SPLITTERS);
    return splitter_init(&t->splitters[t->splitter_count++], source, error);
}

static token_kind kind_of(const tokenizer *t, int32_t id) {
    return id >= 0 && id < t->words.size ? t->words.entries[id].kind : TOKEN_ABSENT;
}

waste_bytes tokenizer_piece(const tokenizer *t, int32_t id) {
    span text = kind_of(t, id) == TOKEN_ABSENT ? span_of("") : vocabulary_text(&t->words, id);
    return (waste_bytes){text.data, text.size};
}

bool tokenizer_is_control(const tokenizer *t, int32_t id) {
    return kind_of(t, id) == TOKEN_ABSENT || kind_of(t, id) == TOKEN_CONTROL;
}

int32_t tokenizer_find_control(const tokenizer *t, waste_bytes text, size_t *start) {
    span whole = span_of_bytes(text);
    added_token found = added_set_find(&t->controls, whole);
    *start = (size_t)(found.text.data - whole.data);
    return found.id;
}

int32_t tokenizer_control_id(const tokenizer *t, const char *text) {
    added_token found = added_set_find(&t->controls, span_of(text));
    return span_is(found.text, text) ? found.id : -1;
}

int32_t tokenizer_start_id(const tokenizer *t) {
    return t->start_id;
}

void tokenizer_decode(const tokenizer *t, const int32_t *ids, size_t count, buffer *text) {
    buffer bytes = {0};
    for (size_t i = 0; i < count; i++)
        span_append(&bytes, span_of_bytes(tokenizer_piece(t, ids[i])));
    unicode_repair(text, span_of_buffer(&bytes));
    text->failed |= bytes.failed;
    buffer_free(&bytes);
}
