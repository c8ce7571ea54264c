// Decodes VQ tiles with byte permutes: one looks up one dimension for all 64 rows at once.
#pragma once

#include "kernels/codebooks.h"
#include "kernels/shared/words.h"

// One stage's indices for a block's rows, and which of them are in a table's upper half.
typedef struct {
    __m512i bytes;
    __mmask64 upper;
} vq_lanes;

// The row in byte lane i. In this order, two rounds of unpacking leave the rows in theirs.
#define ROW_IN_LANE(i) ((i) / 4 % 4 * 16 + (i) / 16 * 4 + (i) % 4)

// Byte `offset` of every row's `width` bytes, from a run of 64 rows.
KERNEL_INLINE __m512i bytes_of_rows(const uint8_t *run, int width, int offset) {
    typedef uint8_t vbyte __attribute__((vector_size(64)));
    vbyte places;
    UNROLL_BY(64)
    for (int i = 0; i < 64; i++) places[i] = (uint8_t)(ROW_IN_LANE(i) * width + offset);
    __m512i picks = (__m512i)places;
    __m512i bytes =
        _mm512_permutex2var_epi8(_mm512_loadu_si512(run), picks, _mm512_loadu_si512(run + 64));
    if (width == 2) return bytes;
    return _mm512_mask_permutexvar_epi8(bytes, _mm512_movepi8_mask(picks), picks,
                                        _mm512_loadu_si512(run + 128));
}

KERNEL_INLINE vq_lanes indices_of(const uint8_t *run, int stages, int index_bits, int stage) {
    int width = stages * index_bits / 8, byte = stage * index_bits / 8,
        shift = stage * index_bits % 8;
    __m512i bytes = bytes_of_rows(run, width, byte);
    if (shift) bytes = _mm512_srli_epi16(bytes, shift);
    if (shift > 2) {  // a 6-bit index that straddles two bytes; permutes ignore its top two bits
        __m512i rest = _mm512_slli_epi16(bytes_of_rows(run, width, byte + 1), 8 - shift);
        bytes =
            _mm512_ternarylogic_epi32(_mm512_set1_epi8((char)(0xFF >> shift)), bytes, rest, 0xCA);
    }
    return (vq_lanes){bytes, _mm512_movepi8_mask(bytes)};
}

// The first permute leaves the indices that it masks out in place, for the second.
KERNEL_INLINE __m512i look_up(const int8_t *table, int index_bits, vq_lanes index) {
    const __m512i *parts = (const __m512i *)table;
    if (index_bits == 6) return _mm512_permutexvar_epi8(index.bytes, parts[0]);
    __m512i upper = _mm512_mask2_permutex2var_epi8(parts[2], index.bytes, index.upper, parts[3]);
    return _mm512_mask2_permutex2var_epi8(parts[0], upper, _knot_mask64(index.upper), parts[1]);
}

KERNEL_INLINE void store_quad(const __m512i columns[4], line *target) {
    __m512i *out = (__m512i *)target;
    __m512i a = _mm512_unpacklo_epi8(columns[0], columns[1]);
    __m512i b = _mm512_unpackhi_epi8(columns[0], columns[1]);
    __m512i c = _mm512_unpacklo_epi8(columns[2], columns[3]);
    __m512i d = _mm512_unpackhi_epi8(columns[2], columns[3]);
    out[0] = _mm512_unpacklo_epi16(a, c), out[1] = _mm512_unpackhi_epi16(a, c);
    out[2] = _mm512_unpacklo_epi16(b, d), out[3] = _mm512_unpackhi_epi16(b, d);
}

// Decodes `together` vectors of every row, which share each load of a table.
KERNEL_INLINE void permute_vectors(const codebooks *books, const uint8_t *run, int together,
                                   int stages, int index_bits, line *lines) {
    __m512i columns[2][VQ_DIMENSION];
    UNROLL_BY(4)
    for (int s = 0; s < stages; s++) {
        vq_lanes index[2];
        UNROLL_BY(2)
        for (int u = 0; u < together; u++)
            index[u] = indices_of(run + u * stages * index_bits * 8, stages, index_bits, s);
        UNROLL
        for (int j = 0; j < VQ_DIMENSION; j++) {
            UNROLL_BY(2)
            for (int u = 0; u < together; u++) {
                __m512i entry = look_up(books->stages[s].by_dimension[j], index_bits, index[u]);
                columns[u][j] = _mm512_add_epi8(s ? columns[u][j] : _mm512_set1_epi8(-128), entry);
            }
            __asm__ volatile("" ::: "memory");  // or tables are loaded early, and spilled
        }
    }
    UNROLL_BY(4)
    for (int quad = 0; quad < 2 * together; quad++)
        store_quad(columns[quad / 2] + quad % 2 * 4, lines + quad);
}

KERNEL_INLINE void permute_tile(const codebooks *books, const uint8_t *indices, int vectors,
                                int stages, int index_bits, line *lines) {
    int run = TILE_ROWS * stages * index_bits / 8, v = 0;
    for (; v + 2 <= vectors; v += 2)
        permute_vectors(books, indices + v * run, 2, stages, index_bits, lines + 2 * v);
    if (v < vectors)
        permute_vectors(books, indices + v * run, 1, stages, index_bits, lines + 2 * v);
}

// False for the rare settings that the plain decoder is left to.
static bool decode_vq_by_permutes(const codebooks *books, const uint8_t *indices, int vectors,
                                  line *lines) {
    if (books->spec.index_bits == 6)
        permute_tile(books, indices, vectors, 4, 6, lines);
    else if (books->spec.stages == 3)
        permute_tile(books, indices, vectors, 3, 8, lines);
    else if (books->spec.stages == 2)
        permute_tile(books, indices, vectors, 2, 8, lines);
    else
        return false;
    return true;
}

#define DECODE_VQ_BY_PERMUTES decode_vq_by_permutes
