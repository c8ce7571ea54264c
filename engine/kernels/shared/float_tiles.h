// Decodes any format into float tiles, with exactly the values of matrix_read_row().
#pragma once

#include "kernels/shared/hadamard.h"
#include "kernels/shared/integer_tiles.h"

// A line holds one column of every row as floats, or two as BF16.
typedef struct {
    const line *lines;
    bool pairs;
    line decoded[TILE_COLUMNS];
} float_tile;

KERNEL_INLINE void put_floats(line *target, int row, vfloat values) {
    store_words(target->words + row, (vword)values);
}

// Widens small floats whose magnitude, in the low bits, has `fraction_bits` and exponent `bias`.
KERNEL_INLINE vfloat widen(vword bits, int fraction_bits, int bias, vword sign) {
    vfloat normal = (vfloat)((bits << (23 - fraction_bits)) + ((uint32_t)(127 - bias) << 23));
    vfloat subnormal = to_floats((vint)bits) * (1.f / (float)(1 << (bias + fraction_bits - 1)));
    return (vfloat)((vword)choose((vint)bits < 1 << fraction_bits, subnormal, normal) | sign << 31);
}

// The `place`-th weight in each word.
KERNEL_INLINE vfloat weight_in(matrix_format format, vword words, int place) {
    if (format == FORMAT_BF16) return (vfloat)(place ? words & 0xFFFF0000u : words << 16);
    if (format == FORMAT_F16) {
        vword bits = words >> 16 * place & 0x7FFF;
        vword special = (vword)((vint)bits >= 0x7C00) & 0x7F800000u;
        return (vfloat)((vword)widen(bits, 10, 15, words >> (16 * place + 15)) | special);
    }
    vword bits = words >> 8 * place & 0x7F;
    return (vfloat)((vword)widen(bits, 3, 7, words >> (8 * place + 7)) | (vword)(bits == 0x7F));
}

KERNEL_INLINE void widen_lines(matrix_format format, const line *lines, int count, line *out) {
    int per_word = 32 / bits_per_weight(format);
    for (int i = 0; i < DIVIDE_UP(count, per_word); i++)
        EACH_ROW_VECTOR (r) {
            vword words = load_words(lines[i].words + r);
            UNROLL
            for (int place = 0; place < 4; place++)
                if (place < per_word)
                    put_floats(&out[per_word * i + place], r, weight_in(format, words, place));
        }
}

static void apply_block_scales(const matrix *block, int column, int count, line *out) {
    const matrix_layout *layout = &block->layout;
    float scales[TILE_ROWS] = {0};
    for (int c = 0, next_group = 0; c < count; c++) {
        if (c == next_group) {
            int64_t group = (column + c) / layout->group;
            next_group = (int)((group + 1) * layout->group - column);
            for (int r = 0; r < layout->rows; r++) {
                int64_t scale_row = (block->row_in_group + r) / layout->group_rows;
                memcpy(&scales[r], block->scales + scale_row * layout->scale_stride + 4 * group, 4);
            }
        }
        EACH_ROW_VECTOR (r)
            put_floats(&out[c], r, (vfloat)load_words(out[c].words + r) * load(scales + r));
    }
}

static void dequantize(const matrix *block, int column, int span, line *out) {
    integer_tile tile;
    decode_integer_tile(block, column, false, &tile);
    bool rotated = block->layout.format == FORMAT_TRELLIS;  // its levels add exactly, unscaled
    for (int quad = 0; quad < QUADS; quad++) {
        const float *scales = tile.scales[4 * quad / span];
        line *first = &out[tile_column(4 * quad)];
        EACH_ROW_VECTOR (r) {
            vword bytes = biased(load_words(tile.lines[quad].words + r));
            UNROLL
            for (int place = 0; place < 4; place++) {
                vfloat weights = to_floats((vint)(bytes << (24 - 8 * place)) >> 24);
                put_floats(first + tile_column(place), r,
                           rotated ? weights : weights * load(scales + r));
            }
        }
    }
    if (rotated) hadamard_of_tile(out), sign_tile(out, tile.scales[0]);
}

static void decode_by_reference(const matrix *block, int column, int count, line *out) {
    float rows[TILE_ROWS][TILE_COLUMNS];
    for (int r = 0; r < block->layout.rows; r++) matrix_read_row(block, r, column, count, rows[r]);
    turn_rows((const uint8_t *)rows, sizeof *rows, block->layout.rows, 4 * count, false, out);
}

// The tile at `column` of a block of at most TILE_ROWS rows. BF16 may stay as pairs.
static void decode_float_tile(const matrix *block, int column, bool allow_pairs, float_tile *tile) {
    matrix_format format = block->layout.format;
    int count = MIN(TILE_COLUMNS, block->layout.columns - column);
    line turned[TILE_COLUMNS / 2], *out = tile->decoded;
    tile->lines = out;
    tile->pairs = format == FORMAT_BF16 && allow_pairs && count % 2 == 0;
    if (format == FORMAT_F32 || tile->pairs) {
        tile->lines = lines_of(block, column, count, out);
    } else if (format == FORMAT_BF16) {
        widen_lines(FORMAT_BF16, lines_of(block, column, count, turned), count, out);
    } else if (format == FORMAT_F16) {
        widen_lines(FORMAT_F16, lines_of(block, column, count, turned), count, out);
    } else if (format == FORMAT_FP8) {
        widen_lines(FORMAT_FP8, lines_of(block, column, count, turned), count, out);
        apply_block_scales(block, column, count, out);
    } else if (format != FORMAT_VQ && tile_span(block)) {  // VQ's integer tiles are rounded
        dequantize(block, column, tile_span(block), out);
    } else {
        decode_by_reference(block, column, count, out);
    }
}
