// The maths, once per instruction set. Kernels keep no state, allocate nothing and start no
// threads. What one computes for a token never depends on which other tokens it is given.
#pragma once

#include "base/numbers.h"
#include "kernels/activation.h"
#include "kernels/encoders.h"
#include "kernels/tile.h"
#include "waste.h"

// The tokens that a matrix multiplies. With `groups`, which must be quantized to the matrix's
// tile_span(), the product is in integers; without, in floats.
typedef struct {
    const float *floats;            // [token][stride]
    const quantized_group *groups;  // [column / TILE_COLUMNS][group_stride]
    size_t stride, group_stride;
    const int *chosen;  // which tokens, or NULL for the first `count`
    int count;
    bool rotated;  // the groups are for a trellis-coded matrix
} operand;

// One head's inputs to the delta rule, for `count` tokens in order. Each is [token][stride].
typedef struct {
    const float *queries, *keys, *decays, *values;
    const float *betas;  // [token]
    float *outputs;
    size_t stride;  // at least the widths, rounded up to 64
    int count, key_width, value_width;
} delta_tokens;

enum { ATTENTION_BLOCK = 64, ATTENTION_QUERIES = 48, ATTENTION_WIDTH = 1024 };

// The keys and values of one head, in blocks of ATTENTION_BLOCK positions. Up to 63 floats past
// the last value are read, to no effect.
typedef struct {
    float *const *blocks;  // position p is in blocks[p / ATTENTION_BLOCK]
    int ring;              // unless 0, that index wraps at this many blocks
    size_t key_offset, value_offset, stride;
    int key_width, value_width;
    float scale;
} attention_memory;

typedef struct {
    const float *query;
    int first, end;  // the positions that it sees
} attention_query;

// What a query makes of some positions. Divided by the total, the blend is their softmax attention.
typedef struct {
    float peak;                  // the highest score, or very low if it sees none of them
    float total;                 // Σ exp(score − peak)
    _Alignas(64) float blend[];  // Σ exp(score − peak) · value
} attention_sum;

// An odd number of cache lines keeps sums from all landing in the same cache sets.
static inline size_t attention_sum_bytes(const attention_memory *memory) {
    return sizeof(attention_sum) + ROUND_UP((size_t)memory->value_width, TILE_ROWS) * sizeof(float);
}

static inline attention_sum *attention_sum_at(const attention_memory *memory, void *sums,
                                              int index) {
    return (attention_sum *)((uint8_t *)sums + index * attention_sum_bytes(memory));
}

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

typedef void quantizer(const float *x, int columns, int span, quantized_group *groups,
                       size_t group_stride);

typedef struct {
    const char *name;

    // Writes one token's groups at groups[0], groups[group_stride], …
    quantizer *quantize;
    // The same after the trellis format's rotation.
    quantizer *quantize_rotated;
    // out[token][row] = ⟨row, token⟩
    void (*multiply)(const matrix *m, const operand *x, float *out, size_t out_stride);
    // out[token][column] = Σ x[token][row] · m[row][column], in floats
    void (*multiply_transposed)(const matrix *m, const operand *x, float *out, size_t out_stride);
    // Rearranges a stored matrix into one of packed_layout().
    void (*pack)(const matrix *stored, uint8_t *values, uint8_t *scales);
    // Divides a packed Q8 block by 16 into the values of a packed Q4 one. losses[group][row] is the
    // length of what rounding lost, plus one step, which exceeds any error of the float sums.
    void (*coarsen)(const matrix *block, uint8_t *values, float *losses);

    // Runs the recurrence from state `before`, which may be `after`. A state is private to the set,
    // starts as zeros and has key_width · (value_width rounded up to 64) floats.
    void (*delta_rule)(const delta_tokens *tokens, const float *before, float *after);
    // out = silu(Σ taps[j] ⊙ inputs[j]), with taps[j] at j · tap_stride
    void (*convolve)(const float *const *inputs, const float *taps, size_t tap_stride,
                     int tap_count, int count, float *out);
    // out = exp(floor · σ(rate · z)), or exp(−rate · softplus(z)) at floor 0, for z = x + bias
    void (*decay)(const float *x, const float *bias, float rate, float floor, int count,
                  float *out);
    // Writes a sum for each of at most ATTENTION_QUERIES queries, over what it sees of positions
    // first … end − 1. Both are multiples of ATTENTION_BLOCK.
    void (*attend)(const attention_memory *memory, const attention_query *queries, int count,
                   int first, int end, void *sums);

    // In these, `out` may be an input.
    float (*dot)(const float *a, const float *b, int count);
    float (*largest)(const float *x, int count);
    // out = factor · x ⊙ gain; `gain` may be NULL
    void (*scale)(const float *x, const float *gain, float factor, int count, float *out);
    // out += factor · x
    void (*add_scaled)(const float *x, float factor, int count, float *out);
    // Turns each pair (x[i], y[i]) through the angle with that cosine and sine, in place.
    void (*turn_pairs)(const float *cosines, const float *sines, int count, float *x, float *y);
    // out = σ(gate) ⊙ x; `x` may be NULL, for ones
    void (*sigmoid_gate)(const float *gate, const float *x, int count, float *out);
    void (*activate)(const activation *act, const float *gate, const float *up, int count,
                     float *out);
    // The tanh form of GELU.
    void (*gelu)(const float *x, int count, float *out);
    // out[i] = exp((x[i] − shift) · scale); returns their sum.
    float (*exponentials)(const float *x, int count, float shift, float scale, float *out);
    // Picks among ids first … first + count − 1, whose logits start at logits[0].
    // `first` is a multiple of 64.
    pick_result (*pick)(const pick_rule *rule, const float *logits, int first, int count);

    encoder_set encoders;
} kernel_set;

static inline quantizer *quantizer_for(const kernel_set *kernels, const operand *x) {
    return x->rotated ? kernels->quantize_rotated : kernels->quantize;
}

// The fastest set that this CPU runs, or the one that WASTE_KERNELS names.
const kernel_set *kernels_choose(waste_error *error);
// Every set that this CPU runs, fastest first, and then NULL.
const kernel_set *kernels_available(int index);
