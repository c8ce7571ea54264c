#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "kernels/kernels.h"
#include "kernels/sets.h"
#include "os/thread.h"

static bool always(void) {
    return true;
}

#ifdef __x86_64__
#include <cpuid.h>

// Every CPU with AVX2 and FMA has F16C, which older compilers cannot ask about.
static bool has_avx2(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

// Nor can they ask about this.
static bool has_avxvnni(void) {
    enum { AVX_VNNI = 1 << 4 };
    unsigned features, unused;
    return has_avx2() && __get_cpuid_count(7, 1, &features, &unused, &unused, &unused) &&
           features & AVX_VNNI;
}

static bool has_avx512(void) {
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
}

static bool has_avx512vbmi(void) {
    return has_avx512() && __builtin_cpu_supports("avx512vbmi");
}
#endif

static const struct {
    const kernel_set *set;
    bool (*runs_here)(void);
} candidates[] = {
#ifdef __x86_64__
    {&avx512vbmi_kernels, has_avx512vbmi}, {&avx512_kernels, has_avx512},
    {&avxvnni_kernels, has_avxvnni},       {&avx2_kernels, has_avx2},
#elif defined(__aarch64__)
    {&neon_kernels, cpu_has_dot_products},
#endif
    {&portable_kernels, always},
};

const kernel_set *kernels_available(int index) {
    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (candidates[i].runs_here() && index-- == 0) return candidates[i].set;
    return NULL;
}

const kernel_set *kernels_choose(waste_error *error) {
    const char *wanted = getenv("WASTE_KERNELS");
    if (!wanted || !*wanted) return kernels_available(0);
    error_set(error, WASTE_INVALID, "WASTE_KERNELS is '%s', but this CPU runs only:", wanted);
    for (int i = 0; kernels_available(i); i++) {
        const kernel_set *set = kernels_available(i);
        if (strcmp(set->name, wanted) == 0) return error->status = WASTE_OK, set;
        error_set(error, WASTE_INVALID, "%s %s", error->message, set->name);
    }
    return NULL;
}
