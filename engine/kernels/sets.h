// The kernel sets. Each supplies a few primitives and then includes shared/set.h.
#pragma once

#include "kernels/kernels.h"

extern const kernel_set portable_kernels, avx2_kernels, avxvnni_kernels, avx512_kernels,
    avx512vbmi_kernels, neon_kernels;
