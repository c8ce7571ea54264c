// Softmax attention, a block of positions at a time with a running maximum. Blocks start at fixed
// positions, and one that a query cannot see adds exactly nothing to it.
#pragma once

#include "kernels/shared/panels.h"

typedef struct {
    const attention_memory *memory;
    const attention_query *queries;
    int count;
    size_t key_stride, value_stride;
    float *scaled, *blends;  // [query][key_stride] and [query][value_stride]
    float peaks[ATTENTION_QUERIES], totals[ATTENTION_QUERIES];
    _Alignas(64) float weights[ATTENTION_QUERIES][ATTENTION_BLOCK];
} attention_run;

static void score_block(attention_run *run, const float *keys, int positions) {
    const attention_memory *memory = run->memory;
    line turned[TILE_ROWS];
    memset(run->weights, 0, run->count * sizeof *run->weights);
    for (int column = 0; column < memory->key_width; column += TILE_ROWS) {
        int depth = MIN(TILE_ROWS, memory->key_width - column);
        turn_rows((const uint8_t *)(keys + column), (int64_t)(memory->stride * sizeof *keys),
                  positions, 4 * depth, false, turned);
        multiply_floats(&(float_lines){turned, TILE_ROWS, depth, false}, run->scaled + column,
                        run->key_stride, run->count, run->weights[0], ATTENTION_BLOCK);
    }
}

// Turns a query's scores into weights, and rescales what it has blended if their peak is higher.
static void weigh_block(attention_run *run, int q, int start) {
    const attention_query *query = &run->queries[q];
    float *weights = run->weights[q];
    vfloat scores[ATTENTION_BLOCK / LANES], peak = splat(run->peaks[q]), total = {0};
    EACH_ROW_VECTOR (i) {
        vint position = (vint)lane_numbers() + (start + i);
        vint seen = (position >= query->first) & (position < query->end);
        scores[i / LANES] = choose(seen, load(weights + i), splat(-INFINITY));
        peak = larger(scores[i / LANES], peak);
    }
    float highest = largest_lane(peak);
    EACH_ROW_VECTOR (i) {
        vfloat weight = exponential(scores[i / LANES] - highest);
        store(weights + i, weight);
        total += weight;
    }
    if (highest > run->peaks[q]) {
        float shrink = exponential(splat(run->peaks[q] - highest))[0];
        float *blend = run->blends + q * run->value_stride;
        scale(blend, NULL, shrink, run->memory->value_width, blend);
        run->totals[q] *= shrink;
        run->peaks[q] = highest;
    }
    run->totals[q] += sum_of_lanes(total);
}

static void attend_block(attention_run *run, int start, int positions) {
    const attention_memory *memory = run->memory;
    int index = start / ATTENTION_BLOCK;
    const float *block = memory->blocks[memory->ring ? index % memory->ring : index];
    score_block(run, block + memory->key_offset, positions);
    for (int q = 0; q < run->count; q++) weigh_block(run, q, start);
    for (int column = 0; column < memory->value_width; column += TILE_ROWS) {
        float_lines values = {block + memory->value_offset + column, memory->stride, positions,
                              false};
        multiply_floats(&values, run->weights[0], ATTENTION_BLOCK, run->count, run->blends + column,
                        run->value_stride);
    }
}

static void attend(const attention_memory *memory, const attention_query *queries, int count) {
    // The extra cache line keeps queries from all landing in the same cache sets.
    _Alignas(64) float scaled[ATTENTION_QUERIES * (ATTENTION_WIDTH + 16)];
    _Alignas(64) float blends[ATTENTION_QUERIES * (ATTENTION_WIDTH + 16)];
    attention_run run;
    run.memory = memory, run.queries = queries, run.count = count;
    run.scaled = scaled, run.key_stride = ROUND_UP(memory->key_width, TILE_ROWS) + 16;
    run.blends = blends, run.value_stride = ROUND_UP(memory->value_width, TILE_ROWS) + 16;
    memset(blends, 0, count * run.value_stride * sizeof *blends);
    int first = INT32_MAX, end = 0;
    for (int q = 0; q < count; q++) {
        scale(queries[q].query, NULL, memory->scale, memory->key_width,
              scaled + q * run.key_stride);
        bool has_sink = queries[q].sink > -INFINITY;
        run.peaks[q] = has_sink ? queries[q].sink : -1e38f;
        run.totals[q] = has_sink;
        first = MIN(first, queries[q].first);
        end = MAX(end, queries[q].end);
    }
    for (int start = first - first % ATTENTION_BLOCK; start < end; start += ATTENTION_BLOCK)
        attend_block(&run, start, MIN(ATTENTION_BLOCK, end - start));
    for (int q = 0; q < count; q++)
        scale(blends + q * run.value_stride, NULL, 1 / run.totals[q], memory->value_width,
              queries[q].output);
}
