// What the model has computed for a run of tokens, held in blocks that sequences share until one
// of them writes. Everything here needs the process lock.
#pragma once

#include "model/network.h"

typedef enum { BLOCK_FIXED, BLOCK_PAGE, BLOCK_KINDS } block_kind;

typedef struct block {
    float *data;
    block_kind kind;
    int users;
    struct block *next_spare;
} block;

typedef struct {
    state_shape shape;
    int64_t used_bytes, spare_bytes;
    int64_t limit;   // spare blocks are given back to keep both within it
    bool recycling;  // keeps freed blocks, because faulting in a new one costs more than filling it
    block *spares[BLOCK_KINDS];
} block_store;

// 0 for a kind of state that the model does not have.
int64_t block_bytes(const state_shape *shape, block_kind kind);
// Both accept NULL.
block *block_share(block *shared);
void block_release(block_store *store, block *released);
// Counts other memory among the bytes in use, changing `*charge` to `bytes`.
void blocks_charge(block_store *store, int64_t *charge, int64_t bytes);
// Gives spare blocks back to the system until at most `bytes` of them are left.
void blocks_trim(block_store *store, int64_t bytes);

// Start from {0}.
typedef struct {
    size_t length;
    block *fixed;  // as of `length`; NULL at the start, or when the model has none
    size_t page_count;
    block **pages;
    float **page_data;  // of `pages`, in the form that a step takes
} sequence;

// The most positions up to `wanted` that another sequence can start from.
size_t sequence_usable(const block_store *store, const sequence *source, size_t wanted);
// Makes `copy` the first `length` positions of `source`, a length that is usable.
bool sequence_share(block_store *store, const sequence *source, size_t length, sequence *copy);
void sequence_clear(block_store *store, sequence *s);
// Counting shared blocks in full.
int64_t sequence_bytes(const block_store *store, const sequence *s);

// Readies the pages up to `end` for writing, and with `with_fixed` gives it a fixed block of its
// own. That block's contents are undefined if it is new: then the one it replaces goes to
// `*replaced`, for the caller to read from and release.
bool sequence_grow(block_store *store, sequence *s, size_t end, bool with_fixed, block **replaced);
// What that would add to the bytes in use.
int64_t sequence_growth(const block_store *store, const sequence *s, size_t end, bool with_fixed);

// One layer's row for a position. Needs no lock.
float *sequence_row(const state_shape *shape, const sequence *s, int layer, size_t position);
