// Matrix products: each tile is decoded once and then shared by a run of tokens.
#pragma once

#include "kernels/shared/panels.h"

// Enough that decoding costs little, and few enough that their sums stay in cache.
enum { RUN_TOKENS = 43 * 6 };
// How far ahead to ask for weights that are used as fast as they come.
enum { NEAR_DISTANCE = 4096 };

typedef struct {
    const operand *x;
    int first, count;
    float *out;
    size_t out_stride;
    _Alignas(64) float sums[RUN_TOKENS * TILE_ROWS];
} token_run;

KERNEL_INLINE size_t token_at(const token_run *run, int t) {
    return run->x->chosen ? run->x->chosen[run->first + t] : run->first + t;
}

KERNEL_INLINE size_t bytes_per_tile(const matrix *block) {
    const matrix_layout *layout = &block->layout;
    if (layout->format == FORMAT_VQ)
        return TILE_ROWS * VQ_TILE_VECTORS * vq_index_bytes(&block->books->spec);
    int bits =
        layout->format == FORMAT_TRELLIS ? layout->trellis_bits : bits_per_weight(layout->format);
    return TILE_ROWS * TILE_COLUMNS / 8 * bits;
}

// A tile of a format that is stored row by row lies all over its block, so that is the unit.
KERNEL_INLINE size_t prefetch_distance(const matrix *block, size_t tile_bytes, int tokens) {
    matrix_format format = block->layout.format;
    if (block->packed) return tokens <= MICRO_TOKENS ? NEAR_DISTANCE : tile_bytes;
    if (format == FORMAT_VQ || format == FORMAT_TRELLIS) return 3 * tile_bytes;
    return TILE_ROWS * block->layout.stride;
}

// A tile's worth of later weights, spread over all the turns of the inner loop for this one.
KERNEL_INLINE prefetcher prefetch_after(const matrix *block, int column, int turns, int tokens) {
    size_t tile_bytes = bytes_per_tile(block), start = column / TILE_COLUMNS * tile_bytes;
    size_t requests = (size_t)turns * (TILE_ROWS / LANES) * DIVIDE_UP(tokens, MICRO_TOKENS);
    return (prefetcher){block->values + start + prefetch_distance(block, tile_bytes, tokens),
                        DIVIDE_UP(tile_bytes, requests)};
}

// In a long run, each turn also asks for a token's results to be, so that storing them is quick.
KERNEL_INLINE void prefetch_results(const token_run *run, int column, int first) {
    int token = first + column / TILE_COLUMNS;
    if (column >= MICRO_TOKENS * TILE_COLUMNS || token >= run->count) return;
    UNROLL
    for (int i = 0; i < TILE_ROWS; i += 16)
        __builtin_prefetch(run->out + (run->first + token) * run->out_stride + i, 1, 2);
}

// Where a turn's activations are, asked for while the turn before it runs.
KERNEL_INLINE void prefetch_groups(const token_run *run, const quantized_group *groups, int first) {
    if (first >= run->count) first = 0, groups += run->x->group_stride;
    for (int t = first; t < MIN(first + MICRO_TOKENS, run->count); t++) {
        const char *group = (const char *)(groups + token_at(run, t));
        __builtin_prefetch(group), __builtin_prefetch(group + 64), __builtin_prefetch(group + 128);
    }
}

static void multiply_integer_block(const matrix *block, token_run *run) {
    integer_tile tile;
    int span = tile_span(block);
    const quantized_group *groups = run->x->groups;
    for (int column = 0; column < block->layout.columns; column += TILE_COLUMNS) {
        decode_integer_tile(block, column, BYTE_BIAS == 0 || run->count <= MICRO_TOKENS, &tile);
        prefetcher ahead =
            prefetch_after(block, column, tile.nibbles ? QUADS / 2 : QUADS, run->count);
        for (int first = 0; first < run->count; first += MICRO_TOKENS) {
            int tokens = MIN(MICRO_TOKENS, run->count - first);
            const quantized_group *x[MICRO_TOKENS];
            for (int t = 0; t < tokens; t++) x[t] = groups + token_at(run, first + t);
            if (run->count > MICRO_TOKENS)
                prefetch_groups(run, groups, first + MICRO_TOKENS),
                    prefetch_results(run, column, first);
            multiply_integer_tile(&tile, span, x, tokens, run->sums + first * TILE_ROWS, &ahead);
        }
        groups += run->x->group_stride;
    }
}

static void multiply_float_block(const matrix *block, token_run *run) {
    float_tile tile;
    for (int column = 0; column < block->layout.columns; column += TILE_COLUMNS) {
        decode_float_tile(block, column, run->count <= 2 * MICRO_TOKENS, &tile);
        int depth = MIN(TILE_COLUMNS, block->layout.columns - column);
        float_lines lines = {tile.lines, TILE_ROWS, depth, tile.pairs};
        prefetcher ahead = prefetch_after(block, column, TILE_COLUMNS >> tile.pairs, run->count);
        for (int first = 0; first < run->count; first += MICRO_TOKENS) {
            int tokens = MIN(MICRO_TOKENS, run->count - first);
            const float *x[MICRO_TOKENS];
            for (int t = 0; t < tokens; t++)
                x[t] = run->x->floats + token_at(run, first + t) * run->x->stride + column;
            prefetch_results(run, column, first);
            multiply_float_lines(&lines, x, tokens, run->sums + first * TILE_ROWS, TILE_ROWS,
                                 &ahead);
        }
    }
}

static void start_run(token_run *run, const operand *x, int first, float *out, size_t out_stride) {
    run->x = x;
    run->out = out, run->out_stride = out_stride;
    run->first = first;
    run->count = MIN(RUN_TOKENS, x->count - first);
    memset(run->sums, 0, (size_t)run->count * TILE_ROWS * sizeof *run->sums);
}

static void finish_run(const token_run *run, int width) {
    for (int t = 0; t < run->count; t++)
        EACH_VECTOR (i, width)
            PUT(run->out + (run->first + t) * run->out_stride, i,
                load(run->sums + t * TILE_ROWS + i));
}

#ifndef MULTIPLY_ONE_TOKEN
#define MULTIPLY_ONE_TOKEN(m, x, out) 0
#endif

static void multiply(const matrix *m, const operand *x, float *out, size_t out_stride) {
    token_run run;
    int rows_done = MULTIPLY_ONE_TOKEN(m, x, out);
    for (int first = 0; first < x->count; first += RUN_TOKENS)
        for (int row = rows_done; row < m->layout.rows; row += TILE_ROWS) {
            matrix block = matrix_rows(m, row, MIN(TILE_ROWS, m->layout.rows - row));
            start_run(&run, x, first, out + row, out_stride);
            (x->groups ? multiply_integer_block : multiply_float_block)(&block, &run);
            finish_run(&run, block.layout.rows);
        }
}

// A tile turned back on its side is two tiles of the transposed matrix.
static void add_transposed_tile(const matrix *block, int column, const float *x,
                                token_run halves[2]) {
    float_tile tile;
    line turned[TILE_ROWS];
    decode_float_tile(block, column, false, &tile);
    for (int h = 0; h < 2 && column + h * TILE_ROWS < block->layout.columns; h++) {
        int width = MIN(TILE_ROWS, block->layout.columns - column - h * TILE_ROWS);
        turn_rows((const uint8_t *)(tile.lines + h * TILE_ROWS), sizeof(line), width, sizeof(line),
                  false, turned);
        multiply_floats(&(float_lines){turned, TILE_ROWS, block->layout.rows, false}, x,
                        halves->x->stride, halves->count, halves[h].sums, TILE_ROWS,
                        &(prefetcher){block->values, 0});
    }
}

// `x` has no `chosen`.
static void multiply_transposed(const matrix *m, const operand *x, float *out, size_t out_stride) {
    token_run halves[2];
    for (int first = 0; first < x->count; first += RUN_TOKENS)
        for (int column = 0; column < m->layout.columns; column += TILE_COLUMNS) {
            for (int h = 0; h < 2; h++)
                start_run(&halves[h], x, first, out + column + h * TILE_ROWS, out_stride);
            for (int row = 0; row < m->layout.rows; row += TILE_ROWS) {
                matrix block = matrix_rows(m, row, MIN(TILE_ROWS, m->layout.rows - row));
                add_transposed_tile(&block, column, x->floats + first * x->stride + row, halves);
            }
            for (int h = 0, at = column; h < 2 && at < m->layout.columns; h++, at += TILE_ROWS)
                finish_run(&halves[h], MIN(TILE_ROWS, m->layout.columns - at));
        }
}
