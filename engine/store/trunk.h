// A model's dense matrices. As many as fit stay in memory, packed, and the rest stream.
#pragma once

#include "base/pool.h"
#include "kernels/kernels.h"
#include "store/weight.h"

typedef struct {
    int64_t resident;  // to keep them all in memory
    int64_t loading;   // for a while, as they are read
    int64_t ring;      // if any are left to stream
} trunk_needs;

// Start from {0}, and add each weight.
void trunk_needs_add(trunk_needs *needs, const weight *w);

typedef struct {
    const model_files *files;
    const kernel_set *kernels;
    pool *workers;
    int64_t limit;  // on resident bytes
    bool verify;
    bool (*cancelled)(void *context);  // may be NULL
    void *context;
} trunk_settings;

typedef struct trunk trunk;

// Takes the weights in the order of their use. They must outlive the trunk; the list need not.
trunk *trunk_open(weight *const *weights, int count, const trunk_settings *settings,
                  waste_error *error);
void trunk_close(trunk *t);

// The rows of `w` from `row` on, as many as are at hand: all of them if it is resident. Valid until
// the next call for a streamed weight.
bool trunk_piece(trunk *t, weight *w, int row, matrix *piece, waste_error *error);

int64_t trunk_bytes_read(const trunk *t);
