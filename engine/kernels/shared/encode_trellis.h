// Finds each row's best path through the trellis, by Viterbi's algorithm.
#pragma once

#include "kernels/encoders.h"
#include "kernels/shared/hadamard.h"
#include "kernels/shared/trellis_tiles.h"

// LANES rows of a block, rotated and scaled to the size of the levels.
typedef struct {
    const block_column *columns;
    int steps, row;
    vfloat factor;
    vword *decisions;  // by step: a bit for each state, set if its better predecessor is the upper
} trellis_search;

KERNEL_INLINE vfloat target_at(const trellis_search *s, int step) {
    int column = step - step % TILE_COLUMNS + trellis_column(step % TILE_COLUMNS);
    return load(s->columns[column].rows + s->row) * s->factor;
}

// The levels are symmetric, so half of them and the target's magnitude give every distance.
KERNEL_INLINE void subset_distances(vfloat target, int bits, vfloat distances[TRELLIS_SUBSETS]) {
    const int count = 2 << bits;
    vfloat size = magnitude(target), nearest[TRELLIS_SUBSETS];
    UNROLL
    for (int i = count / 2 - 2; i < count; i++) {
        vfloat gap = magnitude(size - (float)TRELLIS_CODES[bits].levels[i]);
        nearest[i % 4] = i < count / 2 + 2 ? gap : smaller(gap, nearest[i % 4]);
    }
    UNROLL
    for (int i = 0; i < TRELLIS_SUBSETS; i++) {
        vfloat gap = choose(target < 0, nearest[3 - i], nearest[i]);
        distances[i] = gap * gap;
    }
}

// A state is the last three steps. Gives the one where each row's best path ends.
KERNEL_INLINE vword search_forward(const trellis_search *s, int bits) {
    vfloat costs[TRELLIS_STATES], next[TRELLIS_STATES], distances[TRELLIS_SUBSETS];
    UNROLL
    for (int state = 0; state < TRELLIS_STATES; state++) costs[state] = splat(state ? INFINITY : 0);
    for (int step = 0; step < s->steps; step++) {
        subset_distances(target_at(s, step), bits, distances);
        vword decisions = {0};
        UNROLL
        for (int state = 0; state < TRELLIS_STATES; state++) {
            int other = state + TRELLIS_STATES;
            vfloat lower = costs[state / 2] + distances[trellis_subset(state)];
            vfloat upper = costs[other / 2] + distances[trellis_subset(other)];
            next[state] = smaller(upper, lower);
            decisions |= (vword)(upper < lower) & 1u << state;
        }
        UNROLL
        for (int state = 0; state < TRELLIS_STATES; state++) costs[state] = next[state];
        s->decisions[step] = decisions;
    }
    vword best = {0};
    UNROLL
    for (int state = 1; state < TRELLIS_STATES; state++) {
        best = select_bits((vword)(costs[state] < costs[0]), splat_word(state), best);
        costs[0] = smaller(costs[state], costs[0]);
    }
    return best;
}

// The nearest levels of the four subsets are neighbours, so a count finds them all.
KERNEL_INLINE vword nearest_in_subset(vfloat target, vword subset, int bits) {
    const int8_t *levels = TRELLIS_CODES[bits].levels;
    vword first = {0};
    int midpoints = (2 << bits) - TRELLIS_SUBSETS;
    UNROLL
    for (int i = 0; i < midpoints; i++)
        first -= (vword)(target > (float)(levels[i] + levels[i + TRELLIS_SUBSETS]) / 2);
    return first + ((subset - first) & 3);
}

KERNEL_INLINE vfloat level_of(vword index, int bits) {
    const uint8_t *levels = (const uint8_t *)TRELLIS_CODES[bits].levels;
    vword level = shuffle_bytes(repeat_bytes(levels), index & 15);
    if (bits == 4)
        level = select_bits((vword)((vint)index > 15),
                            shuffle_bytes(repeat_bytes(levels + 16), index & 15), level);
    return to_floats((vint)(level << 24) >> 24);
}

KERNEL_INLINE void put_step(vword planes[][TRELLIS_WORDS], int bits, int word, int bit, vword path,
                            vword rest) {
    planes[0][word] |= path << bit;
    if (bits == 2)
        planes[1][word] |= rest << bit;
    else
        planes[1 + bit % 2][word] |= (rest & 3) << (bit & ~1);
    if (bits == 4) planes[3][word] |= rest >> 2 << bit;
}

// Writes the paths that end in `state`. Gives the levels' least-squares scale.
KERNEL_INLINE vfloat trace_back(const trellis_search *s, int bits, vword state, uint8_t *values) {
    vfloat products = {0}, level_squares = {0};
    for (int tile = s->steps / TILE_COLUMNS - 1; tile >= 0; tile--) {
        vword planes[TRELLIS_MOST_BITS][TRELLIS_WORDS] = {0};
        for (int t = TILE_COLUMNS - 1; t >= 0; t--) {
            int step = tile * TILE_COLUMNS + t;
            vword window = state | (s->decisions[step] >> state & 1) << 3;
            vword subset = ((window ^ window >> 1 ^ window >> 3) & 1) << 1 | (window >> 2 & 1);
            vfloat target = target_at(s, step);
            vword index = nearest_in_subset(target, subset, bits);
            put_step(planes, bits, t % TRELLIS_WORDS, t / TRELLIS_WORDS, state & 1, index >> 2);
            products += target * level_of(index, bits);
            level_squares += level_of(index, bits) * level_of(index, bits);
            state = window >> 1;
        }
        for (int i = 0; i < bits * TRELLIS_WORDS; i++)
            store_words(values + (tile * bits * TRELLIS_WORDS + i) * sizeof(line) + 4 * s->row,
                        planes[i / TRELLIS_WORDS][i % TRELLIS_WORDS]);
    }
    return larger(products / level_squares, splat(0));
}

// The mean of the tiles' variances, each weighted by itself: where they differ, clipping the loud
// tiles would cost far more than coarse levels in the quiet ones.
KERNEL_INLINE vfloat typical_variance(const trellis_search *s) {
    vfloat total = {0}, weighted = {0};
    for (const block_column *tile = s->columns; tile < s->columns + s->steps;
         tile += TILE_COLUMNS) {
        vfloat squares = {0};
        for (int c = 0; c < TILE_COLUMNS; c++)
            squares += load(tile[c].rows + s->row) * load(tile[c].rows + s->row);
        total += squares, weighted += squares * squares;
    }
    return larger(weighted / total / TILE_COLUMNS, splat(1e-20f));
}

KERNEL_INLINE vfloat search_rows(trellis_search *s, int bits, uint8_t *values) {
    vfloat variance = typical_variance(s);
    for (int i = 0; i < LANES; i++)
        s->factor[i] = TRELLIS_CODES[bits].deviation / sqrtf(variance[i]);
    return trace_back(s, bits, search_forward(s, bits), values) / s->factor;
}

static void encode_trellis(block_column *columns, const matrix_layout *layout, void *scratch,
                           uint8_t *values, uint8_t *scales) {
    trellis_search s = {columns, ROUND_UP(layout->columns, TILE_COLUMNS), .decisions = scratch};
    float factors[TILE_ROWS], found[TILE_ROWS];
    for (int r = 0; r < TILE_ROWS; r++) factors[r] = 1 / (TILE_COLUMNS * TRELLIS_UNIT);
    for (int c = 0; c < s.steps; c += TILE_COLUMNS) {
        sign_tile((line *)(columns + c), factors);
        hadamard_of_tile((line *)(columns + c));
    }
    for (s.row = 0; s.row < TILE_ROWS; s.row += LANES) switch (layout->trellis_bits) {
        case 2: store(found + s.row, search_rows(&s, 2, values)); break;
        case 3: store(found + s.row, search_rows(&s, 3, values)); break;
        default: store(found + s.row, search_rows(&s, 4, values));
        }
    for (int r = 0; r < layout->rows; r++) store_half(scales + 2 * r, found[r]);
}
