// The maths, once per instruction set. Kernels keep no state, allocate nothing and start no
// threads. What one computes for a token never depends on which other tokens it is given.
#pragma once

#include "kernels/activation.h"
#include "kernels/matrix.h"
#include "waste.h"

// Gumbel-max sampling: the winner has the largest logit / temperature + noise(seed, id), and the
// lowest id among equals.
typedef struct {
    float temperature;        // 0 takes the largest logit
    uint64_t seed;            // already mixed with the position
    const uint64_t *allowed;  // a bit per id, or NULL for all
} pick_rule;

typedef struct {
    int32_t id;  // -1 when no allowed logit is above −∞
    float score;
} pick_result;

typedef struct {
    const char *name;
    // Picks among ids first … first + count − 1, whose logits start at logits[0].
    // `first` is a multiple of 64.
    pick_result (*pick)(const pick_rule *rule, const float *logits, int first, int count);
    float (*largest)(const float *x, int count);
    // out[i] = exp((x[i] − shift) · scale); returns their sum. `out` may be `x`.
    float (*exponentials)(const float *x, int count, float shift, float scale, float *out);
} kernel_set;

// The fastest set that this CPU runs, or the one that WASTE_KERNELS names.
const kernel_set *kernels_choose(waste_error *error);
