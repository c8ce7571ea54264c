// Choosing a token from a full row of logits. Nothing here allocates, so it runs in the pool.
#pragma once

#include "base/error.h"
#include "kernels/kernels.h"

#define fail_not_finite(error)                                                                     \
    fail(error, WASTE_DAMAGED, "the model's logits are NaN or infinite; are its weights damaged?")

// Applied in this order, after the temperature. Tokens that tie with the last one kept are kept.
typedef struct {
    int64_t top_k;  // 0 for all
    double top_p;   // the fewest tokens that hold this share of what top_k left
    double min_p;   // relative to the likeliest token
} sampling_filters;

bool filters_apply(const sampling_filters *filters, double temperature);
bool all_finite(const float *values, int count);

// Overwrites `logits`. In both, `weights` is scratch of the same size.
int32_t sample_filtered(const kernel_set *kernels, const pick_rule *rule,
                        const sampling_filters *filters, float *logits, float *weights, int count);
double log_probability(const kernel_set *kernels, const float *logits, float *weights, int count,
                       int32_t id);

static inline bool mask_allows(const uint64_t *mask, int32_t id) {
    return mask[id / 64] >> id % 64 & 1;
}
