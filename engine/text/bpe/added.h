// Finds added tokens in text: the leftmost, and the longest of those that start there.
#pragma once

#include "text/bpe/vocabulary.h"

typedef struct {
    span text;
    int32_t id;
} added_token;

typedef struct {
    added_token *tokens;  // sorted by text
    size_t count;
    bool starts[256];
} added_set;

// Gathers the tokens of one kind from a vocabulary that is complete.
bool added_set_init(added_set *set, const vocabulary *v, token_kind kind, waste_error *error);
void added_set_free(added_set *set);

// The token and where it stands in `text`. Without one, the id is -1 and the place is the end.
added_token added_set_find(const added_set *set, span text);
