// Rounds one token's activations to int8, with a scale for each span.
#pragma once

#include "kernels/shared/vectors.h"

KERNEL_INLINE vword to_tile_order(vword bytes) {
    static const uint8_t order[16] = {0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15};
    return shuffle_bytes(bytes, repeat_bytes(order));
}

KERNEL_INLINE void quantize_group(const float *x, int span, quantized_group *group) {
    for (int s = 0; s < TILE_COLUMNS / span; s++, x += span) {
        vfloat peaks = {0}, poison = {0}, sums = {0};
        for (int i = 0; i < span; i += LANES) {
            peaks = larger(magnitude(load(x + i)), peaks);
            poison += load(x + i) * 0;  // NaN if anything is not finite, which must not be lost
        }
        float peak = MAX(largest_lane(peaks), 1e-30f), inverse = 127 / peak;
        for (int i = 0; i < span; i += LANES) {
            vint rounded = to_ints(load(x + i) * inverse);
            store_bytes(group->values + s * span + i, rounded);
            sums += to_floats((vint)((vword)rounded << 24) >> 24);
        }
        group->scales[s] = peak / 127 + sum_of_lanes(poison);
        group->sums[s] = (int32_t)sum_of_lanes(sums);
    }
    for (int i = 0; i < TILE_COLUMNS; i += 4 * LANES)
        store_words(group->values + i, to_tile_order(load_words(group->values + i)));
}

static void quantize(const float *x, int columns, int span, quantized_group *groups,
                     size_t group_stride) {
    float padded[TILE_COLUMNS];
    for (int first = 0; first < columns; first += TILE_COLUMNS, groups += group_stride) {
        const float *source = x + first;
        if (columns - first < TILE_COLUMNS) {
            memset(padded, 0, sizeof padded);
            source = memcpy(padded, source, (columns - first) * sizeof *x);
        }
        if (span == TILE_COLUMNS)
            quantize_group(source, TILE_COLUMNS, groups);
        else
            quantize_group(source, SHORTEST_SPAN, groups);
    }
}
