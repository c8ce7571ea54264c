// AVX2 alone: Haswell, Zen and later.
enum { MICRO_TOKENS = 5, BYTE_BIAS = 0 };

#include "kernels/avx2/primitives.h"

KERNEL_INLINE vint dot_nibbles(vint sums, vword weights, vword x) {
    __m256i pairs = _mm256_maddubs_epi16((__m256i)weights, (__m256i)x);
    sums += (vint)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
    __asm__("" : "+x"(sums));  // or the compiler regroups the sums, and runs out of registers
    return sums;
}

// Biased weights would saturate the 16-bit pair sums, so their signs move to the activations.
KERNEL_INLINE vint dot_bytes(vint sums, vword weights, vword x) {
    return dot_nibbles(sums, (vword)_mm256_abs_epi8((__m256i)weights),
                       (vword)_mm256_sign_epi8((__m256i)x, (__m256i)weights));
}

#include "kernels/shared/set.h"

const kernel_set avx2_kernels = {.name = "avx2", SHARED_KERNELS};
