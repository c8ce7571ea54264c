// Plain C, for any CPU. Its primitives are the definition of what the other sets' do.
enum { LANES = 4, PANEL = 2, MICRO_TOKENS = 4, BYTE_BIAS = 0 };

#include "kernels/shared/types.h"

// A set may round once or twice, as long as it always does the same.
KERNEL_INLINE vfloat multiply_add(vfloat a, vfloat b, vfloat c) {
    return a * b + c;
}

// Both give `b` if either is NaN.
KERNEL_INLINE vfloat larger(vfloat a, vfloat b) {
    return choose(a > b, a, b);
}

KERNEL_INLINE vfloat smaller(vfloat a, vfloat b) {
    return choose(a < b, a, b);
}

KERNEL_INLINE float sum_of_lanes(vfloat v) {
    return (v[0] + v[2]) + (v[1] + v[3]);
}

KERNEL_INLINE float largest_lane(vfloat v) {
    return MAX(MAX(v[0], v[2]), MAX(v[1], v[3]));
}

KERNEL_INLINE vfloat load_halves(const uint8_t *source) {
    uint16_t h[LANES];
    memcpy(h, source, sizeof h);
    return (vfloat){half_to_float(h[0]), half_to_float(h[1]), half_to_float(h[2]),
                    half_to_float(h[3])};
}

// Stores the low byte of each lane.
KERNEL_INLINE void store_bytes(int8_t *target, vint v) {
    for (int i = 0; i < LANES; i++) target[i] = (int8_t)v[i];
}

// Within each 16 bytes, result[i] = table[indices[i]], for indices below 16.
KERNEL_INLINE vword shuffle_bytes(vword table, vword indices) {
    uint8_t from[16], picks[16];
    store_words(from, table);
    store_words(picks, indices);
    for (int i = 0; i < 16; i++) picks[i] = from[picks[i]];
    return load_words(picks);
}

// Every 16 bytes of the result are these.
KERNEL_INLINE vword repeat_bytes(const uint8_t bytes[16]) {
    return load_words(bytes);
}

KERNEL_INLINE void transpose(vword rows[LANES]) {
    vword a = rows[0], b = rows[1], c = rows[2], d = rows[3];
    UNROLL
    for (int i = 0; i < LANES; i++) rows[i] = (vword){a[i], b[i], c[i], d[i]};
}

// Adds to each lane the dot product of its four weights, as biased bytes, with its four int8,
// which are the same in every lane.
KERNEL_INLINE vint dot_bytes(vint sums, vword weights, vword x) {
    typedef int16_t vshort __attribute__((vector_size(4 * LANES)));
    typedef uint16_t vunsigned __attribute__((vector_size(4 * LANES)));
    vshort even = ((vshort)((vunsigned)weights << 8) >> 8) * ((vshort)((vunsigned)x << 8) >> 8);
    vword pairs = (vword)(even + ((vshort)weights >> 8) * ((vshort)x >> 8));
    return sums + ((vint)(pairs << 16) >> 16) + ((vint)pairs >> 16);
}

// The same for weights from 0 to 15, with no bias.
KERNEL_INLINE vint dot_nibbles(vint sums, vword weights, vword x) {
    return dot_bytes(sums, weights, x);
}

#include "kernels/shared/set.h"

const kernel_set portable_kernels = {.name = "portable", SHARED_KERNELS};
