// AVX-512 with VNNI but no VBMI: Cascade Lake.
#include "kernels/avx512/primitives.h"

#include "kernels/shared/set.h"

const kernel_set avx512_kernels = {.name = "avx512", SHARED_KERNELS};
