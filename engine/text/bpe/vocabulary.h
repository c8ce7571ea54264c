// Tokens by id and by text, and the rule for merging two of them.
#pragma once

#include "text/span.h"

typedef enum {
    TOKEN_ABSENT,
    TOKEN_MERGED,   // what byte-pair encoding arrives at
    TOKEN_WORD,     // added to the vocabulary, and found in any text before it is split
    TOKEN_CONTROL,  // added too, but found only in markup
} token_kind;

typedef struct {
    uint32_t start;  // in `bytes`
    uint32_t size : 30, kind : 2;
} token_entry;

typedef struct {
    uint64_t key;  // the first bytes and the size, which settle most look-ups
    int32_t id;    // plus one; 0 in an empty slot
} text_slot;

typedef struct {
    int32_t left, right;
    uint32_t rank;  // from 1; 0 in an empty slot
    int32_t id;
} merge_rule;

typedef struct {
    int32_t size;
    int32_t first_control;  // spares most ids a look at their entry
    token_entry *entries;
    buffer bytes;
    text_slot *by_text;  // of the merged tokens
    size_t text_mask;
    merge_rule *rules;  // NULL when a token's id is its rank, as in tiktoken
    size_t rule_mask;
    int32_t byte_ids[256];  // -1 for a byte that has no token
} vocabulary;

bool vocabulary_init(vocabulary *v, int size, waste_error *error);
void vocabulary_free(vocabulary *v);

// Defines a token, in place of any that had the id.
bool vocabulary_set(vocabulary *v, int64_t id, span text, token_kind kind, waste_error *error);
// Makes the merged tokens findable, once all are set.
bool vocabulary_index(vocabulary *v, waste_error *error);
// Room for the rules, which are then added best first.
bool vocabulary_reserve_rules(vocabulary *v, size_t count, waste_error *error);
void vocabulary_add_rule(vocabulary *v, merge_rule rule);

static inline span vocabulary_text(const vocabulary *v, int32_t id) {
    return (span){v->bytes.data + v->entries[id].start, v->entries[id].size};
}

// A tokenizer.json may list a control token among the merged ones too, where text could reach it.
static inline bool vocabulary_is_control(const vocabulary *v, int32_t id) {
    return id >= v->first_control && v->entries[id].kind == TOKEN_CONTROL;
}

uint64_t vocabulary_hash(span text);
// The merged token with this text, or -1.
int32_t vocabulary_find(const vocabulary *v, span text);

// Appends the int32_t ids that merging the bytes of `piece` gives. `scratch` is for reuse.
bool vocabulary_merge(const vocabulary *v, span piece, buffer *scratch, buffer *ids,
                      waste_error *error);
// The rule for two neighbours, whose bytes together are `joined`; its rank is 0 if there is none.
merge_rule vocabulary_rule(const vocabulary *v, int32_t left, int32_t right, span joined);
