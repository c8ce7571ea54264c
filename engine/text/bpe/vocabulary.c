#include "text/bpe/vocabulary.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/numbers.h"

enum { KEY_BYTES = 7 };

bool vocabulary_init(vocabulary *v, int size, waste_error *error) {
    *v = (vocabulary){.size = size,
                      .first_control = size,
                      .entries = calloc((size_t)MAX(size, 1), sizeof *v->entries)};
    return (v->entries && buffer_extend(&v->bytes, 0)) || fail_memory(error);
}

void vocabulary_free(vocabulary *v) {
    free(v->entries);
    buffer_free(&v->bytes);
    free(v->by_text);
    free(v->rules);
}

bool vocabulary_set(vocabulary *v, int64_t id, span text, token_kind kind, waste_error *error) {
    if (id < 0 || !text.size) return fail(error, WASTE_DAMAGED, "a token lacks its id or its text");
    if (id >= v->size)
        return fail(error, WASTE_DAMAGED, "token %lld is outside the model's vocabulary of %d",
                    (long long)id, v->size);
    v->entries[id] = (token_entry){(uint32_t)v->bytes.size, (uint32_t)text.size, kind};
    if (kind == TOKEN_CONTROL) v->first_control = MIN(v->first_control, (int32_t)id);
    span_append(&v->bytes, text);
    return !v->bytes.failed || fail_memory(error);
}

// For a table that stays at most two thirds full.
static size_t mask_for(size_t count) {
    size_t slots = 2;
    while (slots <= count + count / 2) slots *= 2;
    return slots - 1;
}

static inline uint64_t key_of(span text) {
    uint64_t key = (uint64_t)MIN(text.size, 255) << 8 * KEY_BYTES;
    for (size_t i = 0; i < MIN(text.size, KEY_BYTES); i++)
        key |= (uint64_t)(uint8_t)text.data[i] << 8 * i;
    return key;
}

static inline uint64_t hash_of(uint64_t key, span text) {
    if (text.size <= KEY_BYTES) return hash_word(0, key);
    return hash_bytes(key, text.data + KEY_BYTES, text.size - KEY_BYTES);
}

uint64_t vocabulary_hash(span text) {
    return hash_of(key_of(text), text);
}

// The slot that holds the text, or the empty one where it belongs.
static inline text_slot *text_slot_for(const vocabulary *v, uint64_t key, span text) {
    for (size_t at = hash_of(key, text);; at++) {
        text_slot *slot = &v->by_text[at & v->text_mask];
        if (!slot->id) return slot;
        if (slot->key != key) continue;
        if (text.size <= KEY_BYTES || span_equal(vocabulary_text(v, slot->id - 1), text))
            return slot;
    }
}

int32_t vocabulary_find(const vocabulary *v, span text) {
    return text_slot_for(v, key_of(text), text)->id - 1;
}

bool vocabulary_index(vocabulary *v, waste_error *error) {
    v->text_mask = mask_for((size_t)v->size);
    v->by_text = calloc(v->text_mask + 1, sizeof *v->by_text);
    if (!v->by_text) return fail_memory(error);
    for (int32_t id = 0; id < v->size; id++) {
        if (v->entries[id].kind != TOKEN_MERGED) continue;
        span text = vocabulary_text(v, id);
        uint64_t key = key_of(text);
        *text_slot_for(v, key, text) = (text_slot){key, id + 1};
    }
    for (int byte = 0; byte < 256; byte++)
        v->byte_ids[byte] = vocabulary_find(v, (span){&(char){(char)byte}, 1});
    return true;
}

bool vocabulary_reserve_rules(vocabulary *v, size_t count, waste_error *error) {
    v->rule_mask = mask_for(count);
    v->rules = calloc(v->rule_mask + 1, sizeof *v->rules);
    return v->rules || fail_memory(error);
}

static merge_rule *rule_slot_for(const vocabulary *v, int32_t left, int32_t right) {
    for (size_t at = hash_word(0, (uint64_t)left << 32 | (uint32_t)right);; at++) {
        merge_rule *slot = &v->rules[at & v->rule_mask];
        if (!slot->rank || (slot->left == left && slot->right == right)) return slot;
    }
}

void vocabulary_add_rule(vocabulary *v, merge_rule rule) {
    *rule_slot_for(v, rule.left, rule.right) = rule;
}

merge_rule vocabulary_rule(const vocabulary *v, int32_t left, int32_t right, span joined) {
    if (v->rules) return *rule_slot_for(v, left, right);
    int32_t id = vocabulary_find(v, joined);
    return (merge_rule){left, right, (uint32_t)(id + 1), id};
}
