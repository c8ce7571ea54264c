// The encoders of kernels/encoders.h, but for the trellis.
#pragma once

#include "kernels/shared/panels.h"

#include "kernels/shared/encode_trellis.h"

static void read_block(const matrix *block, block_column *columns, block_column *peaks) {
    int width = block->layout.columns;
    float_tile tile;
    for (int c = 0; c < width; c += TILE_COLUMNS) {
        decode_float_tile(block, c, false, &tile);
        memcpy(columns + c, tile.lines, MIN(TILE_COLUMNS, width - c) * sizeof *columns);
    }
    memset(columns + width, 0, (ROUND_UP(width, TILE_COLUMNS) - width) * sizeof *columns);
    vfloat most[TILE_ROWS / LANES] = {0};
    for (int c = 0; c < width; c++)
        EACH_ROW_VECTOR (r)
            most[r / LANES] = larger(smaller(magnitude(load(columns[c].rows + r)), splat(INFINITY)),
                                     most[r / LANES]);
    memcpy(peaks, most, sizeof most);
}

KERNEL_INLINE vint round_within(vfloat x, float least, float most) {
    return to_ints(larger(smaller(x, splat(most)), splat(least)));
}

// The finest step that clips nothing. Clipping would lower Q4's weight error by a tenth, but a real
// model depends on its largest weights, and its KL divergence rose by a third.
KERNEL_INLINE vfloat group_step(const block_column *group, int row, int bits) {
    vfloat high = {0}, low = {0};
    for (int c = 0; c < TILE_COLUMNS; c++) {
        high = larger(load(group[c].rows + row), high);
        low = smaller(load(group[c].rows + row), low);
    }
    return bits == 4 ? larger(high / 7, low / -8) : larger(high, -low) / 127;
}

// One group of LANES rows, of which `rows` exist. `values` and `scales` are the first row's.
KERNEL_INLINE void encode_group(const block_column *group, int row, int rows, int bits,
                                const matrix_layout *layout, uint8_t *values, uint8_t *scales) {
    vfloat step = group_step(group, row, bits);
    for (int r = 0; r < rows; r++) step[r] = store_half(scales + r * layout->scale_stride, step[r]);
    vfloat inverse = choose(step > 0, 1 / step, splat(0));
    vword words[QUADS];
    int places = 32 / bits;
    for (int i = 0; i < TILE_COLUMNS * bits / 32; i++) {
        words[i] = splat_word(0);
        UNROLL
        for (int place = 0; place < places; place++) {
            vfloat x = load(group[places * i + place].rows + row) * inverse;
            vint code = bits == 4 ? round_within(x, -8, 7) + 8 : round_within(x, -127, 127) & 255;
            words[i] |= (vword)code << bits * place;
        }
    }
    for (int i = 0; i < TILE_COLUMNS * bits / 32; i += LANES) {
        transpose(words + i);
        for (int r = 0; r < rows; r++)
            store_words(values + r * layout->stride + 4 * i, words[i + r]);
    }
}

static void encode_groups(const block_column *columns, const matrix_layout *layout, uint8_t *values,
                          uint8_t *scales) {
    for (int c = 0; c < layout->columns; c += TILE_COLUMNS)
        for (int row = 0; row < layout->rows; row += LANES) {
            int rows = MIN(LANES, layout->rows - row);
            uint8_t *start = values + row * layout->stride;
            uint8_t *scale_at = scales + row * layout->scale_stride + 2 * (c / TILE_COLUMNS);
            if (layout->format == FORMAT_Q4)
                encode_group(columns + c, row, rows, 4, layout, start + c / 2, scale_at);
            else
                encode_group(columns + c, row, rows, 8, layout, start + c, scale_at);
        }
}

// Four dimensions of each vector, on the table's grid, as dot_bytes() wants its weights.
KERNEL_INLINE vword rounded_quad(const block_column *dimensions, int row, float steps_per_unit) {
    vword quad = {0};
    UNROLL
    for (int j = 0; j < 4; j++) {
        vint steps = round_within(load(dimensions[j].rows + row) * steps_per_unit, -127, 127);
        quad |= ((vword)steps & 255) << 8 * j;
    }
    return biased(quad);
}

// The nearest centre has the largest x·c − c·c/2. That score goes above the centre's number in one
// word, offset so that the words are positive, normal floats in the same order.
KERNEL_INLINE void search_centres(const centre_table *table, const vector_batch *batch, int row,
                                  uint8_t *nearest) {
    enum { OFFSET = 1 << 20 };
    vword quads[PANEL][2];
    vfloat best[PANEL] = {0};
    EACH_IN_PANEL (v) {
        quads[v][0] = rounded_quad(batch->dimensions, row + v * LANES, table->steps_per_unit);
        quads[v][1] = rounded_quad(batch->dimensions + 4, row + v * LANES, table->steps_per_unit);
    }
    for (int i = 0; i < table->count; i++) {
        uint32_t start = OFFSET - table->half_squares[i] - BYTE_BIAS * table->sums[i];
        vword low = splat_quad(table->rounded[i]), high = splat_quad(table->rounded[i] + 4);
        vword tag = splat_word(start << 8 | (255 - i));
        EACH_IN_PANEL (v) {
            vint product = dot_bytes(dot_bytes((vint){0}, quads[v][0], low), quads[v][1], high);
            best[v] = larger((vfloat)(((vword)product << 8) + tag), best[v]);
        }
    }
    EACH_IN_PANEL (v)
        for (int i = 0; i < LANES; i++) nearest[v * LANES + i] = (uint8_t) ~((vword)best[v])[i];
}

static void nearest_centres(const centre_table *table, const vector_batch *batch,
                            uint8_t nearest[TILE_ROWS], vector_batch *remainders) {
    for (int row = 0; row < TILE_ROWS; row += PANEL * LANES)
        search_centres(table, batch, row, nearest + row);
    for (int r = 0; remainders && r < TILE_ROWS; r++) {
        const float *centre = table->centres[nearest[r]];
        UNROLL
        for (int j = 0; j < VQ_DIMENSION; j++)
            remainders->dimensions[j].rows[r] = batch->dimensions[j].rows[r] - centre[j];
    }
}
