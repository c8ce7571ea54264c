// Decodes the quantized formats into integer tiles.
#pragma once

#include "kernels/codebooks.h"
#include "kernels/shared/trellis_tiles.h"

enum { QUADS = TILE_COLUMNS / 4 };

// A line holds four columns of every row as biased bytes, or eight as Q4's nibbles.
typedef struct {
    const line *lines;
    bool nibbles;
    _Alignas(64) float scales[MAX_SPANS][TILE_ROWS];
    line decoded[QUADS];
} integer_tile;

#define EACH_ROW_VECTOR(r)                                                                         \
    UNROLL                                                                                         \
    for (int r = 0; r < TILE_ROWS; r += LANES)

KERNEL_INLINE vword low_nibbles(vword words) {
    return words & 0x0F0F0F0Fu;
}

KERNEL_INLINE vword high_nibbles(vword words) {
    return words >> 4 & 0x0F0F0F0Fu;
}

static void look_up_nibbles(const line *lines, const int8_t levels[16], integer_tile *tile) {
    vword table = biased(repeat_bytes((const uint8_t *)levels));
    for (int i = 0; i < QUADS / 2; i++)
        EACH_ROW_VECTOR (r) {
            vword words = load_words(lines[i].words + r);
            store_words(tile->decoded[2 * i].words + r, shuffle_bytes(table, low_nibbles(words)));
            store_words(tile->decoded[2 * i + 1].words + r,
                        shuffle_bytes(table, high_nibbles(words)));
        }
}

static const int8_t Q4_LEVELS[16] = {-8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7};
static const int8_t Q3_LEVELS[16] = {-4, -3, -2, -1, 0, 1, 2, 3};
// Doubled, so that they are integers.
static const int8_t MXFP4_LEVELS[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

// Spreads each 24 bits of 3-bit codes over a word of nibbles.
static void widen_triples(const line *lines, line *nibbles) {
    for (int i = 0; i < QUADS / 2; i++) {
        int word = 24 * i / 32, shift = 24 * i % 32;
        EACH_ROW_VECTOR (r) {
            vword codes = load_words(lines[word].words + r) >> shift;
            if (shift > 8) codes |= load_words(lines[word + 1].words + r) << (32 - shift);
            codes = (codes & 0xFFF) | (codes << 4 & 0x0FFF0000);
            codes = (codes & 0x003F003F) | (codes << 2 & 0x3F003F00);
            store_words(nibbles[i].words + r, (codes & 0x07070707) | (codes << 1 & 0x70707070));
        }
    }
}

// Packed scales lie apart from their weights, in a stream too thin for the CPU to notice.
KERNEL_INLINE void prefetch_scales(const uint8_t *halves) {
    enum { TILES_AHEAD = 4 };
    __builtin_prefetch(halves + TILES_AHEAD * 2 * TILE_ROWS);
    __builtin_prefetch(halves + TILES_AHEAD * 2 * TILE_ROWS + 64);
}

KERNEL_INLINE void decode_half_scales(const matrix *block, int column, float factor,
                                      float *scales) {
    int64_t offset = 2 * (int64_t)(column / block->layout.group);
    uint8_t gathered[2 * TILE_ROWS];
    const uint8_t *halves = block->scales + offset * TILE_ROWS;
    bool adjacent = block->layout.scale_stride == 2 && block->layout.rows == TILE_ROWS;
    if (block->packed) prefetch_scales(halves);
    if (!block->packed && !adjacent)
        gather_scales(block, offset, 2, 2, gathered), halves = gathered;
    EACH_ROW_VECTOR (r) store(scales + r, load_halves(halves + 2 * r) * factor);
}

static void decode_mxfp4(const matrix *block, int column, integer_tile *tile) {
    int count = MIN(TILE_COLUMNS, ROUND_UP(block->layout.columns, SHORTEST_SPAN) - column);
    line turned[QUADS / 2], exponents;
    if (count == TILE_COLUMNS) {
        gather_scales(block, column / SHORTEST_SPAN, MAX_SPANS, 4, (uint8_t *)&exponents);
    } else {
        gather_scales(block, column / SHORTEST_SPAN, count / SHORTEST_SPAN, 4,
                      (uint8_t *)&exponents);
        memset(turned, 0, sizeof turned);
    }
    look_up_nibbles(lines_of(block, column, count, turned), MXFP4_LEVELS, tile);
    for (int s = 0; s < MAX_SPANS; s++)
        EACH_ROW_VECTOR (r) {
            vword exponent = load_words(exponents.words + r) >> 8 * s & 255;
            store(tile->scales[s] + r, larger((vfloat)(exponent << 23), splat(0x1p-127f)) * 0.5f);
        }
}

// The 64-bit sums are exact: with 128 added, every byte of the total lies in 1 … 255.
KERNEL_INLINE void add_entries(const codebooks *books, const uint8_t *indices, int vectors,
                               int stages, int index_bits, line *lines) {
    const uint64_t ones = 0x0101010101010101u;
    for (int v = 0; v < vectors; v++) {
        uint64_t sums[TILE_ROWS];
        int run_bytes = TILE_ROWS * stages * index_bits / 8;
        for (int i = 0; i < run_bytes; i += 64)
            __builtin_prefetch(indices + VQ_TILE_VECTORS * run_bytes + i);
        UNROLL_BY(8)
        for (int r = 0; r < TILE_ROWS; r++, indices += stages * index_bits / 8) {
            uint64_t sum = 128 * ones;
            UNROLL
            for (int s = 0; s < VQ_MOST_STAGES; s++)
                if (s < stages) sum += books->stages[s].by_entry[vq_index(indices, index_bits, s)];
            __asm__("" : "+r"(sum));  // vectorized, these loads become slow gathers
            sums[r] = sum;
        }
        for (int r = 0; r < TILE_ROWS; r++) {
            uint64_t bytes = sums[r] ^ (128 ^ BYTE_BIAS) * ones;
            lines[2 * v].words[r] = (uint32_t)bytes;
            lines[2 * v + 1].words[r] = (uint32_t)(bytes >> 32);
        }
    }
}

#ifndef DECODE_VQ_BY_PERMUTES
#define DECODE_VQ_BY_PERMUTES(books, indices, vectors, lines) false
#endif

static void decode_vq(const matrix *block, int column, integer_tile *tile) {
    const codebooks *books = block->books;
    int vectors = MIN(TILE_COLUMNS, block->layout.columns - column) / VQ_DIMENSION;
    int64_t run = (int64_t)TILE_ROWS * vq_index_bytes(&books->spec);
    const uint8_t *indices = block->values + column / VQ_DIMENSION * run;
    memset(tile->decoded + 2 * vectors, 0, (QUADS - 2 * vectors) * sizeof(line));
    decode_half_scales(block, 0, books->step, tile->scales[0]);
    if (DECODE_VQ_BY_PERMUTES(books, indices, vectors, tile->decoded)) return;
    if (books->spec.index_bits == 6)
        add_entries(books, indices, vectors, 4, 6, tile->decoded);
    else if (books->spec.stages == 3)
        add_entries(books, indices, vectors, 3, 8, tile->decoded);
    else if (books->spec.stages == 2)
        add_entries(books, indices, vectors, 2, 8, tile->decoded);
    else
        add_entries(books, indices, vectors, books->spec.stages, 8, tile->decoded);
}

// Q4 may stay as nibbles, which is quicker for few tokens.
KERNEL_INLINE void decode_grouped(const matrix *block, int column, bool allow_nibbles,
                                  integer_tile *tile) {
    matrix_format format = block->layout.format;
    line turned[QUADS / 2], widened[QUADS / 2];
    decode_half_scales(block, column, 1, tile->scales[0]);
    tile->nibbles = format == FORMAT_Q4 && allow_nibbles;
    if (format == FORMAT_Q8 || tile->nibbles) {
        tile->lines = lines_of(block, column, TILE_COLUMNS, tile->decoded);
    } else if (format == FORMAT_Q4) {
        look_up_nibbles(lines_of(block, column, TILE_COLUMNS, turned), Q4_LEVELS, tile);
    } else {
        widen_triples(lines_of(block, column, TILE_COLUMNS, turned), widened);
        look_up_nibbles(widened, Q3_LEVELS, tile);
    }
}

// The tile at `column` of a block of at most TILE_ROWS rows, which has a tile_span().
static void decode_integer_tile(const matrix *block, int column, bool allow_nibbles,
                                integer_tile *tile) {
    tile->lines = tile->decoded;
    tile->nibbles = false;
    switch (block->layout.format) {
    case FORMAT_VQ: decode_vq(block, column, tile); break;
    case FORMAT_TRELLIS:
        decode_half_scales(block, 0, TRELLIS_UNIT, tile->scales[0]);
        decode_trellis(block, column, tile->decoded);
        break;
    case FORMAT_MXFP4: decode_mxfp4(block, column, tile); break;
    default: decode_grouped(block, column, allow_nibbles, tile);
    }
}
