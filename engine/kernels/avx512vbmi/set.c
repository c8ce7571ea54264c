// AVX-512 with VNNI and VBMI: Ice Lake, Zen 4 and later.
#include "kernels/avx512/primitives.h"

#include "kernels/avx512vbmi/vq_tiles.h"
#include "kernels/avx512vbmi/vq_token.h"

#include "kernels/shared/set.h"

const kernel_set avx512vbmi_kernels = {.name = "avx512vbmi", SHARED_KERNELS};
