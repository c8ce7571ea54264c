// The two inner loops: a tile times a few tokens, in integers and in floats. Each keeps a panel of
// PANEL vectors of rows by `tokens` in registers, and adds its result to sums[token][row].
#pragma once

#include "kernels/shared/float_tiles.h"

enum { PANEL_ROWS = PANEL * LANES };

#define EACH_TOKEN(t)                                                                              \
    UNROLL                                                                                         \
    for (int t = 0; t < MICRO_TOKENS; t++)                                                         \
        if (t < tokens)
#define EACH_IN_PANEL(v)                                                                           \
    UNROLL                                                                                         \
    for (int v = 0; v < PANEL; v++)

// Runs `call` with `tokens` as a constant, which must be from 1 to MICRO_TOKENS.
#define TOKENS_CASE(n, call)                                                                       \
    case n: {                                                                                      \
        const int tokens = MIN(n, MICRO_TOKENS);                                                   \
        if ((n) <= MICRO_TOKENS) call;                                                             \
    } break
#define WITH_CONSTANT_TOKENS(count, call)                                                          \
    switch (count) {                                                                               \
        TOKENS_CASE(1, call);                                                                      \
        TOKENS_CASE(2, call);                                                                      \
        TOKENS_CASE(3, call);                                                                      \
        TOKENS_CASE(4, call);                                                                      \
        TOKENS_CASE(5, call);                                                                      \
        TOKENS_CASE(6, call);                                                                      \
    default: break;                                                                                \
    }

// Asks for the weights that come next a little at a time, since a burst would stall the core.
typedef struct {
    const uint8_t *next;
    size_t step;
} prefetcher;

KERNEL_INLINE void prefetch_for_panel(prefetcher *ahead) {
    UNROLL
    for (int i = 0; i < PANEL_ROWS / 16; i++)
        __builtin_prefetch(ahead->next + i * (16 / LANES) * ahead->step);
    ahead->next += PANEL * ahead->step;
}

KERNEL_INLINE vword splat_quad(const int8_t *values) {
    uint32_t quad;
    memcpy(&quad, values, sizeof quad);
    return splat_word(quad);
}

// The one rounding that integer products go through, wherever their sums come from.
KERNEL_INLINE void add_products(vint products, const float *row_scales, float token_scale,
                                float *sums) {
    store(sums, multiply_add(to_floats(products), load(row_scales) * token_scale, load(sums)));
}

KERNEL_INLINE void integer_panel(const integer_tile *tile, bool nibbles, int span, int s, int row,
                                 const quantized_group *const *x, int tokens, float *sums,
                                 prefetcher *ahead) {
    vint products[MICRO_TOKENS][PANEL];
    uint32_t bias = nibbles ? 8 : BYTE_BIAS;
    EACH_TOKEN (t)
        EACH_IN_PANEL (v) products[t][v] = (vint)splat_word(-bias * (uint32_t)x[t]->sums[s]);
    const line *lines = tile->lines;
    for (size_t pair = s * span / 8; pair < (size_t)(s + 1) * span / 8; pair++) {
        UNROLL
        for (int half = 0; half < 2; half++) {
            vword w[PANEL];
            if (!nibbles || !half) prefetch_for_panel(ahead);
            EACH_IN_PANEL (v) {
                w[v] = load_words(lines[nibbles ? pair : 2 * pair + half].words + row + v * LANES);
                if (nibbles) w[v] = half ? high_nibbles(w[v]) : low_nibbles(w[v]);
            }
            EACH_TOKEN (t) {
                vword quad = splat_quad(x[t]->values + 8 * pair + 4 * half);
                EACH_IN_PANEL (v)
                    products[t][v] = nibbles ? dot_nibbles(products[t][v], w[v], quad)
                                             : dot_bytes(products[t][v], w[v], quad);
            }
        }
    }
    EACH_TOKEN (t)
        EACH_IN_PANEL (v)
            add_products(products[t][v], tile->scales[s] + row + v * LANES, x[t]->scales[s],
                         sums + t * TILE_ROWS + row + v * LANES);
}

static void multiply_integer_tile(const integer_tile *tile, int span,
                                  const quantized_group *const *x, int count, float *sums,
                                  prefetcher *progress) {
    prefetcher ahead = *progress;
    for (int row = 0; row < TILE_ROWS; row += PANEL_ROWS)
        for (int s = 0; s * span < TILE_COLUMNS; s++)
            if (tile->nibbles) {
                WITH_CONSTANT_TOKENS(
                    count, integer_panel(tile, true, span, s, row, x, tokens, sums, &ahead))
            } else {
                WITH_CONSTANT_TOKENS(
                    count, integer_panel(tile, false, span, s, row, x, tokens, sums, &ahead))
            }
    *progress = ahead;
}

// `depth` lines of TILE_ROWS words, `stride` words apart: a float tile, or any floats like one.
typedef struct {
    const void *words;
    size_t stride;
    int depth;
    bool pairs;
} float_lines;

KERNEL_INLINE void float_panel(const float_lines *b, bool pairs, int row, const float *const *x,
                               int tokens, float *sums, size_t sum_stride, prefetcher *ahead) {
    vfloat products[MICRO_TOKENS][PANEL];
    EACH_TOKEN (t)
        EACH_IN_PANEL (v) products[t][v] = splat(0);
    const uint32_t *words = (const uint32_t *)b->words + row;
    size_t depth = b->depth, stride = b->stride;
    for (size_t k = 0; k < depth; k += pairs ? 2 : 1, words += stride) {
        prefetch_for_panel(ahead);
        UNROLL
        for (int half = 0; half < 2; half++) {
            if (half && !pairs) continue;
            vfloat w[PANEL];
            EACH_IN_PANEL (v) {
                vword loaded = load_words(words + v * LANES);
                w[v] = pairs ? weight_in(FORMAT_BF16, loaded, half) : (vfloat)loaded;
            }
            EACH_TOKEN (t) {
                vfloat value = splat(x[t][k + half]);
                EACH_IN_PANEL (v) products[t][v] = multiply_add(w[v], value, products[t][v]);
            }
        }
    }
    EACH_TOKEN (t)
        EACH_IN_PANEL (v) {
            float *sum = sums + t * sum_stride + row + v * LANES;
            store(sum, load(sum) + products[t][v]);
        }
}

static void multiply_float_lines(const float_lines *b, const float *const *x, int count,
                                 float *sums, size_t sum_stride, prefetcher *progress) {
    prefetcher ahead = *progress;
    for (int row = 0; row < TILE_ROWS; row += PANEL_ROWS)
        if (b->pairs) {
            WITH_CONSTANT_TOKENS(count,
                                 float_panel(b, true, row, x, tokens, sums, sum_stride, &ahead))
        } else {
            WITH_CONSTANT_TOKENS(count,
                                 float_panel(b, false, row, x, tokens, sums, sum_stride, &ahead))
        }
    *progress = ahead;
}

// For any number of tokens, at x[token · x_stride].
static void multiply_floats(const float_lines *b, const float *x, size_t x_stride, int count,
                            float *sums, size_t sum_stride, prefetcher *ahead) {
    for (int first = 0; first < count; first += MICRO_TOKENS) {
        int tokens = MIN(MICRO_TOKENS, count - first);
        const float *rows[MICRO_TOKENS];
        for (int t = 0; t < tokens; t++) rows[t] = x + (first + t) * x_stride;
        multiply_float_lines(b, rows, tokens, sums + first * sum_stride, sum_stride, ahead);
    }
}
