// Fast 64-bit hashing for tables, digests and seeds. The values are the same on every platform.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

// Folds one word into a running hash.
static inline uint64_t hash_word(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) + 0x9E3779B97F4A7C15u;
    hash = (hash ^ hash >> 30) * 0xBF58476D1CE4E5B9u;
    hash = (hash ^ hash >> 27) * 0x94D049BB133111EBu;
    return hash ^ hash >> 31;
}

static inline uint64_t hash_bytes(uint64_t hash, const void *data, size_t size) {
    const uint8_t *bytes = data;
    hash = hash_word(hash, size);
    uint64_t word;
    for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = hash_word(hash, word);
    }
    for (word = 0; size > 0; size--) word = word << 8 | bytes[size - 1];
    return hash_word(hash, word);
}
