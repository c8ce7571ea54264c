// What a C unit test needs. Each file in this folder is a program that passes by exiting with 0.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"

#define CHECK(condition)                                                                           \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), exit(1)))

// Seeded, so that a failure repeats.
static inline uint64_t random_word(void) {
    static uint64_t calls;
    return hash_word(1, calls++);
}

static inline int random_below(int limit) {
    return (int)(random_word() % (uint64_t)limit);
}

// Uniform in [-1, 1).
static inline float random_float(void) {
    return (float)random_below(1 << 24) / (1 << 23) - 1;
}
