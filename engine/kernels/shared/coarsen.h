// Rounds a packed Q8 block to 4 bits, and measures what that loses.
#pragma once

#include "kernels/shared/integer_tiles.h"

// Four weights of each row, as nibbles in the low half of each byte.
KERNEL_INLINE vword coarsen_quad(vword bytes, vfloat *squared_loss) {
    vword nibbles = {0};
    UNROLL
    for (int place = 0; place < 4; place++) {
        vint weight = (vint)(biased(bytes) << (24 - 8 * place)) >> 24;
        vint rounded = (weight + 8) >> 4;
        rounded += rounded == 8;  // true is −1
        vfloat loss = to_floats(weight - 16 * rounded);
        *squared_loss += loss * loss;
        nibbles |= (vword)(rounded + 8) << 8 * place;
    }
    return nibbles;
}

static void coarsen(const matrix *block, uint8_t *values, float *losses) {
    const line *fine = (const line *)block->values;
    line *coarse = (line *)values;
    for (int column = 0; column < block->layout.columns; column += TILE_COLUMNS) {
        float scales[TILE_ROWS];
        decode_half_scales(block, column, 1, scales);
        for (int r = 0; r < TILE_ROWS; r += LANES) {
            vfloat squared_loss = {0};
            for (int i = 0; i < QUADS / 2; i++) {
                vword low = coarsen_quad(load_words(fine[2 * i].words + r), &squared_loss);
                vword high = coarsen_quad(load_words(fine[2 * i + 1].words + r), &squared_loss);
                store_words(coarse[i].words + r, low | high << 4);
            }
            for (int i = 0; i < LANES; i++)
                *losses++ = (sqrtf(squared_loss[i]) + 1) * fabsf(scales[r + i]);
        }
        fine += QUADS, coarse += QUADS / 2;
    }
}
