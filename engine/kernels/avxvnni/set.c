// AVX2 with AVX-VNNI: Alder Lake and later, which have no AVX-512.
enum { MICRO_TOKENS = 6, BYTE_BIAS = 128 };

#include "kernels/avx2/primitives.h"

// Without the prefix it would be assembled as AVX-512's instruction of the same name.
KERNEL_INLINE vint dot_bytes(vint sums, vword weights, vword x) {
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(weights), "x"(x));
    return sums;
}

KERNEL_INLINE vint dot_nibbles(vint sums, vword weights, vword x) {
    return dot_bytes(sums, weights, x);
}

#include "kernels/shared/set.h"

const kernel_set avxvnni_kernels = {.name = "avxvnni", SHARED_KERNELS};
