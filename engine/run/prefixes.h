// The states of prompts' beginnings, kept for later prompts to start from. Needs the process lock.
//
// An entry is either planned, saved on purpose where prompts part ways, or recent: a prompt that
// just finished. A recurrent state cannot be cut back to where the next prompt will differ, so for
// such models a recent entry has only keys, as evidence of where saving a state would pay.
#pragma once

#include "run/sequence.h"

enum { PLANNED_PREFIXES = 48, RECENT_PREFIXES = 16, PREFIXES = PLANNED_PREFIXES + RECENT_PREFIXES };

typedef struct {
    uint64_t *keys;  // NULL in an empty slot
    size_t key_count;
    sequence state;
    uint64_t last_step;
} prefix;

typedef struct {
    block_store *store;
    uint64_t step;  // the clock that entries age by
    prefix entries[PREFIXES];
} prefix_cache;

// The memory that keys take beyond the states they belong to.
int64_t prefixes_overhead(int64_t context);

size_t common_length(const uint64_t *a, const uint64_t *b, size_t limit);

// The entry that gives the most of these keys, with that number in `*length`; NULL and 0 if none.
prefix *prefixes_find(prefix_cache *cache, const uint64_t *keys, size_t count, size_t *length);

// Both keep nothing if memory is short.
void prefixes_save(prefix_cache *cache, const uint64_t *keys, const sequence *state, size_t length);
void prefixes_note_recent(prefix_cache *cache, const uint64_t *keys, const sequence *state,
                          size_t length);

// Drops the state that has gone longest unused; without `even_hot`, none that the last steps used.
bool prefixes_evict(prefix_cache *cache, bool even_hot);
// Counting shared blocks in full.
int64_t prefixes_bytes(const prefix_cache *cache);
void prefixes_clear(prefix_cache *cache);
