// NEON with dot products: Apple silicon, Cortex-A55 and A75, Neoverse N1 and later.
// portable/set.c says what each primitive does.
#include <arm_neon.h>

enum { LANES = 4, PANEL = 4, MICRO_TOKENS = 5, BYTE_BIAS = 0 };

#include "kernels/shared/types.h"

KERNEL_INLINE vfloat multiply_add(vfloat a, vfloat b, vfloat c) {
    return vfmaq_f32(c, a, b);
}

// Neither fmax nor fmaxnm treats NaN as these must.
KERNEL_INLINE vfloat larger(vfloat a, vfloat b) {
    return vbslq_f32(vcgtq_f32(a, b), a, b);
}

KERNEL_INLINE vfloat smaller(vfloat a, vfloat b) {
    return vbslq_f32(vcltq_f32(a, b), a, b);
}

KERNEL_INLINE float sum_of_lanes(vfloat v) {
    return vaddvq_f32(v);
}

KERNEL_INLINE float largest_lane(vfloat v) {
    return vmaxvq_f32(v);
}

KERNEL_INLINE vfloat load_halves(const uint8_t *source) {
    return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(source)));
}

KERNEL_INLINE void store_bytes(int8_t *target, vint v) {
    int8x8_t shorts = vreinterpret_s8_s16(vmovn_s32(v));
    int32_t bytes = vget_lane_s32(vreinterpret_s32_s8(vuzp1_s8(shorts, shorts)), 0);
    memcpy(target, &bytes, sizeof bytes);
}

KERNEL_INLINE vword shuffle_bytes(vword table, vword indices) {
    return (vword)vqtbl1q_u8((uint8x16_t)table, (uint8x16_t)indices);
}

KERNEL_INLINE vword repeat_bytes(const uint8_t bytes[16]) {
    return load_words(bytes);
}

KERNEL_INLINE void transpose(vword rows[LANES]) {
    uint32x4x2_t even = vzipq_u32(rows[0], rows[2]), odd = vzipq_u32(rows[1], rows[3]);
    UNROLL
    for (int i = 0; i < 2; i++) {
        rows[2 * i] = vzip1q_u32(even.val[i], odd.val[i]);
        rows[2 * i + 1] = vzip2q_u32(even.val[i], odd.val[i]);
    }
}

// Every lane of `x` is the same, so the by-element form takes it from a plain scalar load, and no
// vector unit is spent on repeating it.
KERNEL_INLINE vint dot_bytes(vint sums, vword weights, vword x) {
    __asm__("sdot %0.4s, %1.16b, %2.4b[0]" : "+w"(sums) : "w"(weights), "w"(x[0]));
    return sums;
}

KERNEL_INLINE vint dot_nibbles(vint sums, vword weights, vword x) {
    return dot_bytes(sums, weights, x);
}

#include "kernels/shared/set.h"

const kernel_set neon_kernels = {.name = "neon", SHARED_KERNELS};
