// The trellis format's rotation: signs, and a Hadamard transform of TILE_COLUMNS values that is not
// normalized. Every set adds in the same order, and so gives the same bits.
#pragma once

#include "kernels/shared/words.h"
#include "kernels/trellis.h"

// Transforms `count` vectors, `step` floats apart, lane by lane.
KERNEL_INLINE void hadamard_of_vectors(float *floats, size_t step, int count) {
    vfloat v[TILE_COLUMNS / 8];
    UNROLL
    for (int i = 0; i < count; i++) v[i] = load(floats + i * step);
    UNROLL
    for (int round = 0; round < 4; round++) {
        UNROLL
        for (int i = 0; i < count; i++) {
            int partner = i | 1 << round;
            if (partner == i || partner >= count) continue;
            vfloat sum = v[i] + v[partner];
            v[partner] = v[i] - v[partner], v[i] = sum;
        }
    }
    UNROLL
    for (int i = 0; i < count; i++) store(floats + i * step, v[i]);
}

// The same for more vectors than there are registers.
KERNEL_INLINE void hadamard_in_two_passes(float *floats, size_t step, int count) {
    for (int i = 0; i < count; i += 8) hadamard_of_vectors(floats + i * step, step, 8);
    for (int i = 0; i < 8; i++) hadamard_of_vectors(floats + i * step, 8 * step, count / 8);
}

// Transforms each row of a float tile.
static void hadamard_of_tile(line *lines) {
    for (int r = 0; r < TILE_ROWS; r += LANES)
        hadamard_in_two_passes((float *)lines + r, TILE_ROWS, TILE_COLUMNS);
}

// Multiplies each row of a float tile by its factor, and each column by its sign.
static void sign_tile(line *lines, const float factors[TILE_ROWS]) {
    for (int c = 0; c < TILE_COLUMNS; c++) {
        uint32_t sign = (uint32_t)trellis_negates(c) << 31;
        float *column = (float *)&lines[c];
        UNROLL
        for (int r = 0; r < TILE_ROWS; r += LANES)
            store(column + r, load(column + r) * (vfloat)(load_words(factors + r) ^ sign));
    }
}

KERNEL_INLINE vfloat hadamard_of_lanes(vfloat v) {
    UNROLL
    for (int round = 0; round < __builtin_ctz(LANES); round++) {
        vfloat partners;
        UNROLL
        for (int i = 0; i < LANES; i++) partners[i] = v[i ^ 1 << round];
        v = partners + (vfloat)((vword)v ^ lane_numbers() >> round << 31);
    }
    return v;
}

static void quantize_rotated(const float *x, int columns, int span, quantized_group *groups,
                             size_t group_stride) {
    for (int first = 0; first < columns; first += TILE_COLUMNS, groups += group_stride) {
        float rotated[TILE_COLUMNS];
        for (int c = 0; c < TILE_COLUMNS; c += LANES) {
            int left = columns - first - c;
            vword signs = splat_word(TRELLIS_SIGNS[c / 32] >> c % 32) >> lane_numbers() << 31;
            vfloat v = left > 0 ? AT(x, first + c) : splat(0);
            store(rotated + c, hadamard_of_lanes((vfloat)((vword)v ^ signs)));
        }
        hadamard_in_two_passes(rotated, LANES, TILE_COLUMNS / LANES);
        quantize(rotated, TILE_COLUMNS, span, groups, group_stride);
    }
}
