// Little-endian fields of stored headers, at any alignment.
#pragma once

#include <stdint.h>

static inline uint16_t load_u16(const uint8_t *bytes) {
    return (uint16_t)(bytes[0] | bytes[1] << 8);
}

static inline uint32_t load_u32(const uint8_t *bytes) {
    return load_u16(bytes) | (uint32_t)load_u16(bytes + 2) << 16;
}

static inline uint64_t load_u64(const uint8_t *bytes) {
    return load_u32(bytes) | (uint64_t)load_u32(bytes + 4) << 32;
}
