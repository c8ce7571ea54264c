// Softmax attention, a block of positions at a time with a running maximum. Blocks start at fixed
// positions, and one that a query cannot see adds exactly nothing to it.
#pragma once

#include "kernels/shared/panels.h"

typedef struct {
    const attention_memory *memory;
    const attention_query *queries;
    int count;
    size_t key_stride;
    float *scaled;  // [query][key_stride]
    attention_sum *sums;
    prefetcher ahead;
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
                        run->key_stride, run->count, run->weights[0], ATTENTION_BLOCK, &run->ahead);
    }
}

// Turns a query's scores into weights, and rescales what it has blended if their peak is higher.
static void weigh_block(attention_run *run, int q, int start) {
    const attention_query *query = &run->queries[q];
    attention_sum *sum = attention_sum_at(run->memory, run->sums, q);
    float *weights = run->weights[q];
    vfloat scores[ATTENTION_BLOCK / LANES], peak = splat(sum->peak), total = {0};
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
    if (highest > sum->peak) {
        float shrink = exponential(splat(sum->peak - highest))[0];
        scale(sum->blend, NULL, shrink, run->memory->value_width, sum->blend);
        sum->total *= shrink;
        sum->peak = highest;
    }
    sum->total += sum_of_lanes(total);
}

static const float *block_at(const attention_memory *memory, int position) {
    int index = position / ATTENTION_BLOCK;
    return memory->blocks[memory->ring ? index % memory->ring : index];
}

// A block, spread over the turns of the inner loop for another. Not where heads share their rows.
static prefetcher prefetch_block(const attention_memory *memory, int position, int queries) {
    size_t turns = memory->key_width + ROUND_UP(memory->value_width, TILE_ROWS);
    size_t requests = turns * (TILE_ROWS / LANES) * DIVIDE_UP(queries, MICRO_TOKENS);
    size_t bytes = memory->stride <= turns ? ATTENTION_BLOCK * memory->stride * sizeof(float) : 0;
    return (prefetcher){(const uint8_t *)(block_at(memory, position) + memory->key_offset),
                        DIVIDE_UP(bytes, requests)};
}

static void attend_block(attention_run *run, int start, int end) {
    const attention_memory *memory = run->memory;
    const float *block = block_at(memory, start);
    int positions = MIN(ATTENTION_BLOCK, end - start);
    run->ahead = prefetch_block(memory, MIN(start + ATTENTION_BLOCK, end - 1), run->count);
    score_block(run, block + memory->key_offset, positions);
    for (int q = 0; q < run->count; q++) weigh_block(run, q, start);
    for (int column = 0; column < memory->value_width; column += TILE_ROWS) {
        float_lines values = {block + memory->value_offset + column, memory->stride, positions,
                              false};
        multiply_floats(&values, run->weights[0], ATTENTION_BLOCK, run->count,
                        run->sums->blend + column, attention_sum_bytes(memory) / sizeof(float),
                        &run->ahead);
    }
}

static void attend(const attention_memory *memory, const attention_query *queries, int count,
                   int first, int end, void *sums) {
    // The extra cache line keeps queries from all landing in the same cache sets.
    _Alignas(64) float scaled[ATTENTION_QUERIES * (ATTENTION_WIDTH + 16)];
    attention_run run;
    run.memory = memory, run.queries = queries, run.count = count, run.sums = sums;
    run.scaled = scaled, run.key_stride = ROUND_UP(memory->key_width, TILE_ROWS) + 16;
    memset(sums, 0, count * attention_sum_bytes(memory));
    int first_seen = INT32_MAX, end_seen = 0;
    for (int q = 0; q < count; q++) {
        scale(queries[q].query, NULL, memory->scale, memory->key_width,
              scaled + q * run.key_stride);
        attention_sum_at(memory, sums, q)->peak = -1e38f;
        first_seen = MIN(first_seen, queries[q].first);
        end_seen = MAX(end_seen, queries[q].end);
    }
    first = MAX(first, first_seen - first_seen % ATTENTION_BLOCK), end = MIN(end, end_seen);
    for (int start = first; start < end; start += ATTENTION_BLOCK) attend_block(&run, start, end);
}
