// AVX2 with FMA and F16C, but for the dot products. portable/set.c says what each primitive does.
#pragma once

#include <immintrin.h>

enum { LANES = 8, PANEL = 2 };

#include "kernels/shared/types.h"

KERNEL_INLINE vfloat multiply_add(vfloat a, vfloat b, vfloat c) {
    return _mm256_fmadd_ps(a, b, c);
}

KERNEL_INLINE vfloat larger(vfloat a, vfloat b) {
    return _mm256_max_ps(a, b);
}

KERNEL_INLINE vfloat smaller(vfloat a, vfloat b) {
    return _mm256_min_ps(a, b);
}

KERNEL_INLINE float sum_of_lanes(vfloat v) {
    __m128 four = _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1);
    __m128 two = four + _mm_movehl_ps(four, four);
    return two[0] + two[1];
}

KERNEL_INLINE float largest_lane(vfloat v) {
    __m128 four = _mm_max_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return MAX(two[0], two[1]);
}

KERNEL_INLINE vfloat load_halves(const uint8_t *source) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i_u *)source));
}

KERNEL_INLINE void store_bytes(int8_t *target, vint v) {
    __m128i shorts = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)v),
                                     _mm256_extracti128_si256((__m256i)v, 1));
    int64_t bytes = _mm_cvtsi128_si64(_mm_packs_epi16(shorts, shorts));
    memcpy(target, &bytes, sizeof bytes);
}

KERNEL_INLINE vword shuffle_bytes(vword table, vword indices) {
    return (vword)_mm256_shuffle_epi8((__m256i)table, (__m256i)indices);
}

KERNEL_INLINE vword repeat_bytes(const uint8_t bytes[16]) {
    return (vword)_mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i_u *)bytes));
}

KERNEL_INLINE void transpose(vword rows[LANES]) {
    __m256i pairs[LANES], quads[LANES];
    UNROLL
    for (int i = 0; i < LANES; i += 2) {
        pairs[i] = _mm256_unpacklo_epi32((__m256i)rows[i], (__m256i)rows[i + 1]);
        pairs[i + 1] = _mm256_unpackhi_epi32((__m256i)rows[i], (__m256i)rows[i + 1]);
    }
    UNROLL
    for (int i = 0; i < LANES; i += 2) {
        int from = i / 4 * 4 + i / 2 % 2;
        quads[i] = _mm256_unpacklo_epi64(pairs[from], pairs[from + 2]);
        quads[i + 1] = _mm256_unpackhi_epi64(pairs[from], pairs[from + 2]);
    }
    UNROLL
    for (int i = 0; i < 4; i++) {
        rows[i] = (vword)_mm256_permute2x128_si256(quads[i], quads[i + 4], 0x20);
        rows[i + 4] = (vword)_mm256_permute2x128_si256(quads[i], quads[i + 4], 0x31);
    }
}
