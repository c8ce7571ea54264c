// A VQ matrix times one token, with the same integer sums as its tiles but far fewer lookups.
//
// For each 8 columns and each stage, the products of the token with all 256 entries are tabulated.
// A product takes 18 bits, kept as three 6-bit digits so that the stages add up within a byte.
// That is 3 lookups for a vector of 8 weights, where decoding takes 8.
#pragma once

#include "kernels/avx512vbmi/vq_lookup.h"
#include "kernels/shared/panels.h"

enum { DIGITS = 3, DIGIT_BITS = 6, PRODUCT_BIAS = 1 << 17 };
// With fewer rows, making the tables costs more than they save.
enum { LEAST_TABLE_ROWS = 6 * TILE_ROWS };
// The tables, the sums and the weights on their way must all stay in the first-level cache: a load
// that misses it waits behind every prefetch. So a tile is taken a slice at a time.
enum { SLICE_VECTORS = 4, PASS_PAIRS = 20, PAIR_ROWS = 2 * TILE_ROWS, LEAD_PAIRS = 5 };

#define EACH_DIGIT(d)                                                                              \
    UNROLL                                                                                         \
    for (int d = 0; d < DIGITS; d++)

// Indexed as [vector][stage][digit][entry], with as many stages and entries as there are.
typedef struct {
    _Alignas(64) uint8_t digits[SLICE_VECTORS * 3 * DIGITS * VQ_ENTRIES];
} product_tables;

KERNEL_INLINE size_t table_at(int stages, int index_bits, int vector, int stage, int digit) {
    return (size_t)((vector * stages + stage) * DIGITS + digit) << index_bits;
}

// 64 entries: byte j of each lane comes from the j-th vector of products.
KERNEL_INLINE void store_digits(const vint products[4], uint8_t *table, int index_bits) {
    EACH_DIGIT (digit) {
        __m512i shifts =
            _mm512_set1_epi64(0x2020202000000000 + DIGIT_BITS * digit * 0x0101010101010101);
        __m512i bytes = _mm512_multishift_epi64_epi8(shifts, (__m512i)products[0]);
        UNROLL
        for (int j = 1; j < 4; j++)
            bytes = _mm512_mask_multishift_epi64_epi8(bytes, 0x1111111111111111u << j, shifts,
                                                      (__m512i)products[j]);
        store_words(table + (digit << index_bits), (vword)bytes & 0x3F3F3F3Fu);
    }
}

KERNEL_INLINE void tabulate(const codebooks *books, const int8_t *x, int vectors, int stages,
                            int index_bits, product_tables *tables) {
    for (int v = 0; v < vectors; v++, x += VQ_DIMENSION) {
        vword low = splat_quad(x), high = splat_quad(x + 4), bias = splat_word(0x80808080u);
        vint start = PRODUCT_BIAS - dot_bytes(dot_bytes((vint){0}, bias, low), bias, high);
        EACH_STAGE (s) {
            UNROLL
            for (int entry = 0; entry < VQ_ENTRIES; entry += 64) {
                if (entry >> index_bits) continue;
                vint products[4];
                UNROLL
                for (int j = 0; j < 4; j++) {
                    products[j] = dot_bytes(
                        start, load_words(books->stages[s].by_quad[0][entry + j * LANES]), low);
                    products[j] =
                        dot_bytes(products[j],
                                  load_words(books->stages[s].by_quad[1][entry + j * LANES]), high);
                }
                store_digits(products,
                             tables->digits + table_at(stages, index_bits, v, s, 0) + entry,
                             index_bits);
            }
        }
    }
}

// Sums of one digit in 16-bit lanes: of whole lanes, which wrap, and of their high bytes.
typedef struct {
    __m512i whole, high;
} digit_sums;

KERNEL_INLINE void add_row_products(const digit_sums digits[DIGITS], int terms,
                                    const float *row_scales, float token_scale, float *sums) {
    vword products[4];
    UNROLL
    for (int j = 0; j < 4; j++) products[j] = splat_word((uint32_t)-terms * PRODUCT_BIAS);
    EACH_DIGIT (digit) {
        vword odd = (vword)digits[digit].high;
        vword even =
            (vword)_mm512_sub_epi16(digits[digit].whole, _mm512_slli_epi16(digits[digit].high, 8));
        vword parts[4] = {even & 0xFFFF, odd & 0xFFFF, even >> 16, odd >> 16};
        UNROLL
        for (int j = 0; j < 4; j++) products[j] += parts[j] << DIGIT_BITS * digit;
    }
    UNROLL
    for (int j = 0; j < 4; j++)
        add_products((vint)products[j], row_scales + j * LANES, token_scale, sums + j * LANES);
}

// One tile of each of two blocks, which share each load of a table.
KERNEL_INLINE void sum_digits(const product_tables *tables, const uint8_t *runs,
                              const uint8_t *upcoming, int64_t block_bytes, int vectors, int stages,
                              int index_bits, digit_sums sums[2][DIGITS]) {
    int run_bytes = TILE_ROWS * stages * index_bits / 8;
    run_indices indices;
    read_indices(runs, runs + block_bytes, stages, index_bits, FOR_SHIFTING, &indices);
    for (int v = 0; v < vectors; v++) {
        __m512i bytes[DIGITS][2];
        EACH_RUN (u) prefetch_run(upcoming + u * block_bytes + v * run_bytes, run_bytes);
        if (v + 1 < vectors) runs += run_bytes;
        EACH_STAGE (s) {
            vq_lanes index[2] = {lanes_of(indices.bytes[s][0]), lanes_of(indices.bytes[s][1])};
            EACH_DIGIT (digit)
                add_looked_up(tables->digits + table_at(stages, index_bits, v, s, digit),
                              index_bits, index, s == 0, bytes[digit]);
        }
        read_indices(runs, runs + block_bytes, stages, index_bits, FOR_SHIFTING, &indices);
        UNROLL
        for (int i = 0; i < 2 * DIGITS; i++) {
            digit_sums *sum = &sums[i % 2][i / 2];
            sum->whole = _mm512_add_epi16(sum->whole, bytes[i / 2][i % 2]);
            sum->high = _mm512_add_epi16(sum->high, _mm512_srli_epi16(bytes[i / 2][i % 2], 8));
        }
    }
}

KERNEL_INLINE void finish_tile(const matrix *m, int row, const digit_sums digits[DIGITS], int terms,
                               float token_scale, float *out) {
    float scales[TILE_ROWS];
    EACH_ROW_VECTOR (r) store(scales + r, load_halves(m->scales + 2 * (row + r)) * m->books->step);
    add_row_products(digits, terms, scales, token_scale, out + row);
}

// `m` is at most PASS_PAIRS whole pairs of blocks.
KERNEL_INLINE void multiply_by_tables(const matrix *m, const quantized_group *x,
                                      size_t group_stride, int stages, int index_bits, float *out) {
    product_tables tables;
    digit_sums kept[PASS_PAIRS][2][DIGITS];
    int pairs = m->layout.rows / PAIR_ROWS, vectors = m->layout.columns / VQ_DIMENSION;
    int64_t block_bytes = TILE_ROWS * m->layout.stride,
            run_bytes = TILE_ROWS * stages * index_bits / 8;
    int lead_pair = LEAD_PAIRS % pairs, lead_first = LEAD_PAIRS / pairs * SLICE_VECTORS;
    memset(out, 0, m->layout.rows * sizeof *out);
    for (int first = 0; first < vectors; first += SLICE_VECTORS) {
        const quantized_group *group = x + first / VQ_TILE_VECTORS * group_stride;
        int count = MIN(SLICE_VECTORS, vectors - first), before = first % VQ_TILE_VECTORS;
        bool ends_tile = before + count == VQ_TILE_VECTORS || first + count == vectors;
        tabulate(m->books, group->values + before * VQ_DIMENSION, count, stages, index_bits,
                 &tables);
        const uint8_t *slice = m->values + first * run_bytes;
        for (int pair = 0; pair < pairs; pair++) {
            const uint8_t *upcoming =
                m->values + 2 * lead_pair * block_bytes + lead_first * run_bytes;
            if (++lead_pair == pairs) lead_pair = 0, lead_first += SLICE_VECTORS;
            digit_sums sums[2][DIGITS];
            EACH_RUN (u)
                EACH_DIGIT (d) sums[u][d] = before ? kept[pair][u][d] : (digit_sums){0};
            sum_digits(&tables, slice + 2 * pair * block_bytes, upcoming, block_bytes, count,
                       stages, index_bits, sums);
            EACH_RUN (u)
                if (ends_tile)
                    finish_tile(m, pair * PAIR_ROWS + u * TILE_ROWS, sums[u],
                                (before + count) * stages, group->scales[0], out);
                else
                    EACH_DIGIT (d) kept[pair][u][d] = sums[u][d];
        }
    }
}

static bool multiply_whole_blocks(const matrix *m, const operand *x, float *out) {
    const quantized_group *token = x->groups + (x->chosen ? x->chosen[0] : 0);
    RETURN_WITH_CONSTANT_SPEC(
        m->books->spec, multiply_by_tables(m, token, x->group_stride, stages, index_bits, out));
}

// Returns how many of the first rows it has done.
static int multiply_one_token(const matrix *m, const operand *x, float *out) {
    if (x->count != 1 || !x->groups || m->layout.format != FORMAT_VQ) return 0;
    int done = 0;
    while (m->layout.rows - done >= LEAST_TABLE_ROWS) {
        int pairs = (m->layout.rows - done) / PAIR_ROWS;
        matrix pass = matrix_rows(m, done, pairs / DIVIDE_UP(pairs, PASS_PAIRS) * PAIR_ROWS);
        if (!multiply_whole_blocks(&pass, x, out + done)) break;
        done += pass.layout.rows;
    }
    return done;
}

#define MULTIPLY_ONE_TOKEN multiply_one_token
