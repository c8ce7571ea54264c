// A model's loaded weights and the one forward pass over them. One thread drives a network.
#pragma once

#include "base/pool.h"
#include "kernels/kernels.h"
#include "model/blueprint.h"
#include "store/files.h"

// Attention state comes in pages of this many positions, the first starting at position 0.
// The slack after a page is for the attention kernel to read past its last row.
enum { PAGE_POSITIONS = ATTENTION_BLOCK, PAGE_SLACK = 64 };

typedef struct {
    size_t fixed_floats;  // recurrent and windowed state, which cannot be rewound
    bool may_discard;     // whether a step can do without `fixed_out`
    // A page is [growing_layers][PAGE_POSITIONS][row_floats], and then some slack.
    int growing_layers;
    size_t row_floats, page_floats;
} state_shape;

state_shape state_shape_of(const blueprint *design);

// The memory that a network takes, in bytes.
typedef struct {
    int64_t base;       // whatever the settings: vectors, codebooks, bookkeeping
    int64_t trunk;      // to keep every dense matrix resident, and a screen for the head
    int64_t ring;       // to stream them, when `trunk_limit` is less than `trunk`
    int64_t per_token;  // of `step_tokens`
    int64_t expert;     // one cached expert; 0 for a dense model
    int64_t least_cache, full_cache;
} network_needs;

network_needs network_needs_of(const blueprint *design);

// A look inside a step, for comparing it with a reference. Each is called for every token.
typedef struct {
    void (*chose)(int layer, int token, const int *experts);
    void (*summed)(int layer, int token, const float *residual);
} network_observer;

typedef struct {
    const kernel_set *kernels;
    int64_t trunk_limit;  // for resident matrices; the ring comes on top
    int step_tokens;      // the most that one step takes
    bool exact, verify, lookahead;
    bool (*cancelled)(void *context);  // polled while loading and between layers; may be NULL
    void *context;
    const network_observer *observer;  // may be NULL
} network_settings;

typedef struct network network;

// The blueprint, the files and the pool must outlive the network.
network *network_open(const blueprint *design, const model_files *files, pool *workers,
                      const network_settings *settings, waste_error *error);
void network_close(network *net);

// The expert cache grows as it is used, up to this limit, and shrinks to it at once. It starts at
// `least_cache` and never goes lower.
void network_limit_cache(network *net, int64_t bytes);
int64_t network_cache_bytes(const network *net);

// Gives back the scratch memory, and with it the last step's hidden states. A step touches only
// as much of it as its own tokens need.
void network_trim_scratch(network *net);

size_t network_hot_experts(const network *net, waste_hot_expert *experts, size_t capacity);
// Starts reading these experts, hottest first, as far as the cache's limit allows.
void network_warm(network *net, const waste_hot_expert *experts, size_t count);

// Adds this network's expert counts, bytes read and phase times to `stats`.
void network_add_stats(const network *net, waste_stats *stats);

// One sequence's part in a step.
typedef struct {
    const int32_t *ids;
    const float *const *embeddings;  // if set, an entry that is not NULL replaces its id's row
    int position, count;             // of the first new token, and how many
    int outputs;                     // how many of the last tokens need a hidden state
    // The fixed state before the step (NULL for zeros) and after it (NULL to drop it, where the
    // shape allows). They may be the same, so forking a sequence costs no separate copy.
    const float *fixed_in;
    float *fixed_out;
    float *const *pages;  // covering position + count; only the new rows are written
} step_item;

// Runs a ragged batch. `*hidden` is [all outputs][width] in item order, valid until the next step.
// After a failure or a cancellation, what the step would have written is undefined.
bool network_step(network *net, const step_item *items, int count, const float **hidden,
                  waste_error *error);

// logits[i][vocabulary] for each of `count` consecutive hidden states, at most `step_tokens`.
bool network_logits(network *net, const float *hidden, int count, float *logits,
                    waste_error *error);
// The same bits as network_logits(), for a few ids of one hidden state.
bool network_logits_of(network *net, const float *hidden, const int32_t *ids, int count,
                       float *logits, waste_error *error);

// The token that kernels->pick() would choose from the logits of each hidden state, found without
// storing them, and often without computing most.
bool network_pick(network *net, const float *hidden, const pick_rule *rules, int count,
                  int32_t *ids, waste_error *error);
