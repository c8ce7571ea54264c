// A bounded cache of experts that reads in the background and evicts by decayed frequency.
// An expert's key is its layer · experts per layer + its number. One thread uses a cache.
#pragma once

#include "store/files.h"

typedef struct {
    const stored_expert *const *layers;  // NULL for a dense layer
    int layer_count, experts;
    int chosen;  // by each token
    bank_spec banks;
} expert_index;

typedef struct {
    int64_t bookkeeping, expert, least, full;
} cache_needs;

// Adds one routed layer's experts to `needs`, which starts from {0}.
void cache_needs_add(cache_needs *needs, const expert_index *index, const stored_expert *layer);

typedef struct expert_cache expert_cache;

// The index's layers must outlive the cache.
expert_cache *cache_open(const expert_index *index, const model_files *files, bool verify,
                         waste_error *error);
void cache_close(expert_cache *cache);

// Not while anything is claimed.
void cache_limit(expert_cache *cache, int64_t bytes);
int64_t cache_bytes(const expert_cache *cache);

// Lets one step's time pass.
void cache_age(expert_cache *cache);
// Whether the expert is there or on its way.
bool cache_has(const expert_cache *cache, int key);
// Whether an expert of the layer had to be read in the last few steps.
bool cache_missed_lately(const expert_cache *cache, int layer);

// Keeps the expert until it is released, reading it first if need be. `share` is the part of the
// step's tokens that want it. False if every slot is in use.
bool cache_claim(expert_cache *cache, int key, float share);
// Whether a claimed expert's read is over.
bool cache_ready(const expert_cache *cache, int key);
// Once it is. Fails if the expert could not be read or is damaged.
bool cache_matrices(expert_cache *cache, int key, matrix matrices[EXPERT_MATRICES],
                    waste_error *error);
void cache_release(expert_cache *cache, int key);

// A mark to take before asking what is ready, and a wait for any read to end after it.
uint64_t cache_progress(expert_cache *cache);
void cache_await_progress(expert_cache *cache, uint64_t mark);
// Makes sure that a claim can succeed when none is held.
bool cache_make_room(expert_cache *cache, waste_error *error);

// Reads an expert that will probably be claimed soon, when the disk is otherwise idle. False when
// no more guesses fit.
bool cache_guess(expert_cache *cache, int key);
// Gives up on the guesses that were not claimed.
void cache_drop_guesses(expert_cache *cache);

size_t cache_hottest(const expert_cache *cache, waste_hot_expert *experts, size_t capacity);
void cache_warm(expert_cache *cache, const waste_hot_expert *experts, size_t count);

void cache_add_stats(const expert_cache *cache, waste_stats *stats);
