// The first half of decoding a row-major format: turning a block of rows on its side, so that
// lines[i][r] is the i-th 32-bit word of row r. Packing does it once and for all.
#pragma once

#include "kernels/shared/quantize.h"

typedef struct {
    _Alignas(64) uint32_t words[TILE_ROWS];
} line;

KERNEL_INLINE vword biased(vword bytes) {
    return bytes ^ BYTE_BIAS * 0x01010101u;
}

// At a matrix's edge: whatever lies outside `rows` and `bytes` is zero.
static void load_edge(const uint8_t *source, int64_t stride, int rows, int bytes,
                      vword square[LANES]) {
    memset(square, 0, LANES * sizeof *square);
    for (int r = 0; r < MIN(rows, LANES); r++)
        memcpy(&square[r], source + r * stride, MIN((size_t)bytes, sizeof *square));
}

// Fills as many lines as `bytes` needs. With `as_int8`, they are an integer tile's.
static void turn_rows(const uint8_t *source, int64_t stride, int rows, int bytes, bool as_int8,
                      line *lines) {
    for (int row = 0; row < TILE_ROWS; row += LANES)
        for (int word = 0; 4 * word < bytes; word += LANES) {
            const uint8_t *corner = source + MIN(row, rows - 1) * stride + 4 * word;
            vword square[LANES], edge[LANES];
            int64_t step = stride;
            if (rows - row < LANES || bytes - 4 * word < 4 * LANES) {
                load_edge(corner, stride, rows - row, bytes - 4 * word, edge);
                corner = (const uint8_t *)edge, step = sizeof *edge;
            }
            UNROLL
            for (int r = 0; r < LANES; r++) {
                __builtin_prefetch(corner + r * step + 256);
                square[r] = load_words(corner + r * step);
                if (as_int8) square[r] = biased(to_tile_order(square[r]));
            }
            transpose(square);
            int count = DIVIDE_UP(bytes, 4) - word;
            UNROLL
            for (int i = 0; i < LANES; i++)
                if (i < count) store_words(lines[word + i].words + row, square[i]);
        }
}

KERNEL_INLINE int bits_per_weight(matrix_format format) {
    static const int bits[] = {
        [FORMAT_F32] = 32, [FORMAT_F16] = 16, [FORMAT_BF16] = 16, [FORMAT_FP8] = 8,
        [FORMAT_Q8] = 8,   [FORMAT_Q4] = 4,   [FORMAT_Q3] = 3,    [FORMAT_MXFP4] = 4};
    return bits[format];
}

// The lines for `count` columns of a block of at most TILE_ROWS rows: in place if it is packed.
KERNEL_INLINE const line *lines_of(const matrix *block, int column, int count, line *scratch) {
    int bits = bits_per_weight(block->layout.format);
    int64_t offset = (int64_t)column * bits / 8;
    if (block->packed) return (const line *)block->values + offset / 4;
    turn_rows(block->values + offset, block->layout.stride, block->layout.rows, count * bits / 8,
              block->layout.format == FORMAT_Q8, scratch);
    return scratch;
}

// Copies `size` bytes at `offset` in each row's scales to consecutive places `pitch` apart.
KERNEL_INLINE void gather_scales(const matrix *block, int64_t offset, size_t size, size_t pitch,
                                 uint8_t *scales) {
    const uint8_t *source = block->scales + offset;
    int64_t stride = block->layout.scale_stride;
    int rows = block->layout.rows;
    memset(scales, 0, TILE_ROWS * pitch);
    for (int r = 0; r < rows; r++) memcpy(scales + r * pitch, source + r * stride, size);
}

static void pack(const matrix *stored, uint8_t *values, uint8_t *scales) {
    matrix_layout layout;
    if (!packed_layout(&stored->layout, &layout)) return;
    int64_t columns = ROUND_UP(layout.columns, layout.group);
    int bytes = (int)(columns * bits_per_weight(layout.format) / 8);
    for (int row = 0; row < layout.rows; row += TILE_ROWS) {
        matrix block = matrix_rows(stored, row, MIN(TILE_ROWS, layout.rows - row));
        turn_rows(block.values, block.layout.stride, block.layout.rows, bytes,
                  layout.format == FORMAT_Q8, (line *)(values + row * layout.stride));
        for (int64_t offset = 0; offset < layout.scale_stride; offset += 2)
            gather_scales(&block, offset, 2, 2,
                          scales + row * layout.scale_stride + offset * TILE_ROWS);
    }
}
