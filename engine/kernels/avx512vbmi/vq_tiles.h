// Decodes VQ tiles: one lookup gives one dimension of a vector for all 64 rows.
#pragma once

#include "kernels/avx512vbmi/vq_lookup.h"

KERNEL_INLINE void store_quad(__m512i columns[4][2], int u, line *target) {
    __m512i a = _mm512_unpacklo_epi8(columns[0][u], columns[1][u]);
    __m512i b = _mm512_unpackhi_epi8(columns[0][u], columns[1][u]);
    __m512i c = _mm512_unpacklo_epi8(columns[2][u], columns[3][u]);
    __m512i d = _mm512_unpackhi_epi8(columns[2][u], columns[3][u]);
    store_words(target->words, biased((vword)_mm512_unpacklo_epi16(a, c)));
    store_words(target->words + 16, biased((vword)_mm512_unpackhi_epi16(a, c)));
    store_words(target->words + 32, biased((vword)_mm512_unpacklo_epi16(b, d)));
    store_words(target->words + 48, biased((vword)_mm512_unpackhi_epi16(b, d)));
}

// An odd last vector is decoded twice. The copy meets only the zeros that pad the activations.
KERNEL_INLINE void permute_tile(const codebooks *books, const uint8_t *runs, int vectors,
                                int stages, int index_bits, line *lines) {
    int run_bytes = TILE_ROWS * stages * index_bits / 8, last = (vectors - 1) * run_bytes;
    run_indices indices;
    read_indices(runs, runs + MIN(run_bytes, last), stages, index_bits, FOR_UNPACKING, &indices);
    for (int at = 0; at <= last; at += 2 * run_bytes, lines += 4) {
        __m512i columns[VQ_DIMENSION][2];
        EACH_RUN (u) prefetch_run(runs + at + (2 * VQ_TILE_VECTORS + u) * run_bytes, run_bytes);
        EACH_STAGE (s) {
            vq_lanes index[2] = {lanes_of(indices.bytes[s][0]), lanes_of(indices.bytes[s][1])};
            UNROLL
            for (int j = 0; j < VQ_DIMENSION; j++)
                add_looked_up(books->stages[s].by_dimension[j], index_bits, index, s == 0,
                              columns[j]);
        }
        read_indices(runs + MIN(at + 2 * run_bytes, last), runs + MIN(at + 3 * run_bytes, last),
                     stages, index_bits, FOR_UNPACKING, &indices);
        UNROLL
        for (int quad = 0; quad < 4; quad++)
            store_quad(columns + quad % 2 * 4, quad / 2, lines + quad);
    }
}

static bool decode_vq_by_permutes(const codebooks *books, const uint8_t *indices, int vectors,
                                  line *lines) {
    RETURN_WITH_CONSTANT_SPEC(books->spec,
                              permute_tile(books, indices, vectors, stages, index_bits, lines));
}

#define DECODE_VQ_BY_PERMUTES decode_vq_by_permutes
