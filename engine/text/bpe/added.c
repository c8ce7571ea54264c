#include "text/bpe/added.h"

#include <stdlib.h>

#include "base/numbers.h"

static int by_text(const void *a, const void *b) {
    return span_compare(((const added_token *)a)->text, ((const added_token *)b)->text);
}

bool added_set_init(added_set *set, const vocabulary *v, token_kind kind, waste_error *error) {
    buffer tokens = {0};
    for (int32_t id = 0; id < v->size; id++) {
        if (v->entries[id].kind != kind) continue;
        added_token token = {vocabulary_text(v, id), id};
        buffer_append(&tokens, &token, sizeof token);
        set->starts[(uint8_t)token.text.data[0]] = true;
    }
    set->tokens = (added_token *)tokens.data;
    set->count = tokens.size / sizeof *set->tokens;
    if (set->count) qsort(set->tokens, set->count, sizeof *set->tokens, by_text);
    return !tokens.failed || fail_memory(error);
}

void added_set_free(added_set *set) {
    free(set->tokens);
}

// The last token not above the text is its longest prefix, or else bounds how long that can be.
static const added_token *longest_prefix(const added_set *set, span text) {
    while (text.size) {
        size_t low = 0, high = set->count;
        while (low < high) {
            size_t middle = (low + high) / 2;
            if (span_compare(set->tokens[middle].text, text) <= 0)
                low = middle + 1;
            else
                high = middle;
        }
        if (!low) break;
        const added_token *token = &set->tokens[low - 1];
        size_t shared = 0, most = MIN(token->text.size, text.size);
        while (shared < most && token->text.data[shared] == text.data[shared]) shared++;
        if (shared == token->text.size) return token;
        text.size = shared;
    }
    return NULL;
}

added_token added_set_find(const added_set *set, span text) {
    for (size_t at = 0; set->count && at < text.size; at++) {
        if (!set->starts[(uint8_t)text.data[at]]) continue;
        const added_token *token = longest_prefix(set, span_from(text, at));
        if (token) return (added_token){{text.data + at, token->text.size}, token->id};
    }
    return (added_token){span_from(text, text.size), -1};
}
