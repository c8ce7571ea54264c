// AVX-512 with VNNI. portable/set.c says what each primitive does.
#pragma once

#include <immintrin.h>

enum { LANES = 16, PANEL = 4, MICRO_TOKENS = 6, BYTE_BIAS = 128 };

#include "kernels/shared/types.h"

KERNEL_INLINE vfloat multiply_add(vfloat a, vfloat b, vfloat c) {
    return _mm512_fmadd_ps(a, b, c);
}

KERNEL_INLINE vfloat larger(vfloat a, vfloat b) {
    return _mm512_max_ps(a, b);
}

KERNEL_INLINE vfloat smaller(vfloat a, vfloat b) {
    return _mm512_min_ps(a, b);
}

// Spelt out, because a compiler is free to reorder _mm512_reduce_add_ps().
KERNEL_INLINE float sum_of_lanes(vfloat v) {
    v += _mm512_shuffle_f32x4(v, v, 0x4E);
    v += _mm512_shuffle_f32x4(v, v, 0xB1);
    v += _mm512_permute_ps(v, 0x4E);
    return v[0] + v[1];
}

KERNEL_INLINE float largest_lane(vfloat v) {
    return _mm512_reduce_max_ps(v);
}

KERNEL_INLINE vfloat load_halves(const uint8_t *source) {
    return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i_u *)source));
}

KERNEL_INLINE void store_bytes(int8_t *target, vint v) {
    _mm_storeu_si128((__m128i_u *)target, _mm512_cvtepi32_epi8((__m512i)v));
}

KERNEL_INLINE vword shuffle_bytes(vword table, vword indices) {
    return (vword)_mm512_shuffle_epi8((__m512i)table, (__m512i)indices);
}

KERNEL_INLINE vword repeat_bytes(const uint8_t bytes[16]) {
    return (vword)_mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i_u *)bytes));
}

// Four rounds of a perfect shuffle rotate a word's row and lane numbers into each other.
KERNEL_INLINE void transpose(vword rows[LANES]) {
    const vword low = lane_numbers() / 2 + lane_numbers() % 2 * LANES, high = low + LANES / 2;
    UNROLL
    for (int round = 0; round < 4; round++) {
        vword next[LANES];
        UNROLL
        for (int i = 0; i < LANES; i++)
            next[i] = (vword)_mm512_permutex2var_epi32(
                (__m512i)rows[i / 2], (__m512i)(i % 2 ? high : low), (__m512i)rows[i / 2 + 8]);
        UNROLL
        for (int i = 0; i < LANES; i++) rows[i] = next[i];
    }
}

// With the intrinsic, GCC copies the sums between registers at every use and loses a third.
KERNEL_INLINE vint dot_bytes(vint sums, vword weights, vword x) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(x));
    return sums;
}

KERNEL_INLINE vint dot_nibbles(vint sums, vword weights, vword x) {
    return dot_bytes(sums, weights, x);
}
