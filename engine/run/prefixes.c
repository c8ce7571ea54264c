#include "run/prefixes.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

enum { MOST_RECENT_KEYS = 32768, HOT_STEPS = 1 };

int64_t prefixes_overhead(int64_t context) {
    return RECENT_PREFIXES * MIN(context, MOST_RECENT_KEYS) * (int64_t)sizeof(uint64_t);
}

size_t common_length(const uint64_t *a, const uint64_t *b, size_t limit) {
    size_t length = 0;
    while (length < limit && a[length] == b[length]) length++;
    return length;
}

prefix *prefixes_find(prefix_cache *cache, const uint64_t *keys, size_t count, size_t *length) {
    prefix *best = NULL;
    *length = 0;
    for (prefix *entry = cache->entries; entry < cache->entries + PREFIXES; entry++) {
        size_t limit = MIN(entry->state.length, count);
        if (limit <= *length || entry->keys[*length] != keys[*length]) continue;
        size_t common = common_length(entry->keys, keys, limit);
        size_t usable = sequence_usable(cache->store, &entry->state, common);
        if (usable <= *length) continue;
        best = entry;
        *length = usable;
    }
    return best;
}

static void drop(prefix_cache *cache, prefix *entry) {
    sequence_clear(cache->store, &entry->state);
    free(entry->keys);
    *entry = (prefix){0};
}

static bool has_keys(const prefix *entry, const uint64_t *keys, size_t count) {
    return entry->key_count == count && common_length(entry->keys, keys, count) == count;
}

// Takes the slot that has these keys already, or else the one longest unused.
static void insert(prefix_cache *cache, prefix *slots, size_t slot_count, const uint64_t *keys,
                   const sequence *state, size_t length) {
    prefix *slot = slots;
    for (size_t i = 0; i < slot_count && !has_keys(slot, keys, length); i++)
        if (slots[i].last_step < slot->last_step || has_keys(&slots[i], keys, length))
            slot = &slots[i];
    drop(cache, slot);
    *slot = (prefix){malloc(length * sizeof *keys), length, .last_step = cache->step};
    if (slot->keys && (!state || sequence_share(cache->store, state, length, &slot->state)))
        memcpy(slot->keys, keys, length * sizeof *keys);
    else
        drop(cache, slot);
}

void prefixes_save(prefix_cache *cache, const uint64_t *keys, const sequence *state,
                   size_t length) {
    insert(cache, cache->entries, PLANNED_PREFIXES, keys, state, length);
}

void prefixes_note_recent(prefix_cache *cache, const uint64_t *keys, const sequence *state,
                          size_t length) {
    bool keys_only = cache->store->shape.fixed_floats;
    length = MIN(length, keys_only ? MOST_RECENT_KEYS : state->length);
    if (!length) return;
    insert(cache, cache->entries + PLANNED_PREFIXES, RECENT_PREFIXES, keys,
           keys_only ? NULL : state, length);
}

bool prefixes_evict(prefix_cache *cache, bool even_hot) {
    prefix *victim = NULL;
    for (prefix *entry = cache->entries; entry < cache->entries + PREFIXES; entry++) {
        bool planned = entry < cache->entries + PLANNED_PREFIXES;
        bool hot = planned && entry->last_step + HOT_STEPS >= cache->step;
        if (entry->state.length && (even_hot || !hot) &&
            (!victim || entry->last_step <= victim->last_step))
            victim = entry;
    }
    if (victim) drop(cache, victim);
    return victim;
}

int64_t prefixes_bytes(const prefix_cache *cache) {
    int64_t bytes = 0;
    for (int i = 0; i < PREFIXES; i++)
        bytes += sequence_bytes(cache->store, &cache->entries[i].state);
    return bytes;
}

void prefixes_clear(prefix_cache *cache) {
    for (int i = 0; i < PREFIXES; i++) drop(cache, &cache->entries[i]);
}
