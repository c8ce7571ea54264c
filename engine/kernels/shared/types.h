// Vectors of LANES 32-bit lanes, which a set defines first. C's operators work on them.
//
// A set then supplies its register blocking, PANEL vectors by MICRO_TOKENS tokens, the BYTE_BIAS
// that its dot_bytes() wants added to weights, and the primitives that portable/set.c spells out.
#pragma once

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "kernels/sets.h"

typedef float vfloat __attribute__((vector_size(4 * LANES)));
typedef int32_t vint __attribute__((vector_size(4 * LANES)));
typedef uint32_t vword __attribute__((vector_size(4 * LANES)));
typedef uint8_t vbyte __attribute__((vector_size(4 * LANES)));

// Arguments that are constants at the call turn such a function into a template.
#define KERNEL_INLINE static inline __attribute__((always_inline))
#define PRAGMA(text) _Pragma(#text)
#define UNROLL_BY(count) PRAGMA(GCC unroll count)
// For loops of a fixed length over arrays of vectors, which must become registers. Clang sees
// the length before it inlines, so one that is an argument goes in an `if` within a longer loop.
#ifdef __clang__
#define UNROLL PRAGMA(clang loop unroll(full))
#else
#define UNROLL UNROLL_BY(32)
#endif

KERNEL_INLINE vword load_words(const void *source) {
    vword v;
    memcpy(&v, source, sizeof v);
    return v;
}

KERNEL_INLINE void store_words(void *target, vword v) {
    memcpy(target, &v, sizeof v);
}

KERNEL_INLINE vfloat load(const float *source) {
    return (vfloat)load_words(source);
}

KERNEL_INLINE void store(float *target, vfloat v) {
    store_words(target, (vword)v);
}

KERNEL_INLINE vfloat splat(float value) {
    return value - (vfloat){0};
}

KERNEL_INLINE vword splat_word(uint32_t value) {
    return value + (vword){0};
}

KERNEL_INLINE vfloat to_floats(vint v) {
    return __builtin_convertvector(v, vfloat);
}

// `mask` is the result of a comparison.
KERNEL_INLINE vfloat choose(vint mask, vfloat yes, vfloat no) {
    return (vfloat)((mask & (vint)yes) | (~mask & (vint)no));
}

KERNEL_INLINE vword lane_numbers(void) {
    static const uint32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load_words(numbers);
}
