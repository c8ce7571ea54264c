// Looks up a codebook entry's byte for all 64 rows of a block at once, with byte permutes.
#pragma once

#include "kernels/codebooks.h"
#include "kernels/shared/words.h"

#define EACH_STAGE(s)                                                                              \
    UNROLL                                                                                         \
    for (int s = 0; s < 4; s++)                                                                    \
        if (s < stages)
// Two runs of indices go together, to share each load of a table.
#define EACH_RUN(u)                                                                                \
    UNROLL                                                                                         \
    for (int u = 0; u < 2; u++)

// Keeps a value in a register here and now. Otherwise GCC reloads tables and spills sums.
#define PIN(vector) __asm__ volatile("" : "+v"(vector))

// Runs `call` with `stages` and `index_bits` as constants. False for the rare other settings.
#define VQ_CASE(spec, s, bits, call)                                                               \
    if ((spec).stages == (s) && (spec).index_bits == (bits)) {                                     \
        const int stages = (s), index_bits = (bits);                                               \
        call;                                                                                      \
        return true;                                                                               \
    }
#define RETURN_WITH_CONSTANT_SPEC(spec, call)                                                      \
    VQ_CASE(spec, 3, 8, call) VQ_CASE(spec, 2, 8, call) VQ_CASE(spec, 4, 6, call) return false

// Which row goes in which byte lane, so that what follows needs no further shuffle.
typedef enum { FOR_UNPACKING, FOR_SHIFTING } lane_order;

KERNEL_INLINE vbyte rows_in_lanes(lane_order order) {
    vbyte lane = (vbyte)(lane_numbers() * 0x04040404u + 0x03020100u);
    if (order == FOR_SHIFTING) return lane % 4 * 16 + lane / 4;
    return lane / 4 % 4 * 16 + lane / 16 * 4 + lane % 4;
}

// One stage's indices for a block's rows, and which half of a table each is in.
typedef struct {
    __m512i bytes;
    __mmask64 upper, lower;
} vq_lanes;

// Byte `offset` of every row's `width` bytes, from a run of 64 rows.
KERNEL_INLINE __m512i bytes_of_rows(const __m512i run[3], int width, int offset, lane_order order) {
    vbyte places = rows_in_lanes(order) * (uint8_t)width + (uint8_t)offset;
    if (width == 2) return _mm512_permutex2var_epi8(run[0], (__m512i)places, run[1]);
    // Every third byte of three vectors: no two are in the same lane.
    const uint64_t thirds = 0x9249249249249249u;
    __m512i mixed = _mm512_mask_blend_epi8(thirds << (offset + 2) % 3, run[0], run[1]);
    mixed = _mm512_mask_blend_epi8(thirds << (offset + 1) % 3, mixed, run[2]);
    return _mm512_permutexvar_epi8((__m512i)places, mixed);
}

KERNEL_INLINE __m512i indices_of(const __m512i run[3], int stages, int index_bits, int stage,
                                 lane_order order) {
    int width = stages * index_bits / 8, byte = stage * index_bits / 8,
        shift = stage * index_bits % 8;
    __m512i bytes = bytes_of_rows(run, width, byte, order);
    if (shift) bytes = _mm512_srli_epi16(bytes, shift);
    if (shift > 2) {  // a 6-bit index that straddles two bytes; permutes ignore its top two bits
        __m512i rest = _mm512_slli_epi16(bytes_of_rows(run, width, byte + 1, order), 8 - shift);
        bytes =
            _mm512_ternarylogic_epi32(_mm512_set1_epi8((char)(0xFF >> shift)), bytes, rest, 0xCA);
    }
    return bytes;
}

// The indices of two runs, found a step ahead so that the lookups need not wait for them.
typedef struct {
    __m512i bytes[4][2];  // [stage][run]
} run_indices;

KERNEL_INLINE void read_indices(const uint8_t *first, const uint8_t *second, int stages,
                                int index_bits, lane_order order, run_indices *indices) {
    EACH_RUN (u) {
        __m512i run[3] = {0};
        UNROLL
        for (int i = 0; i < 3; i++) {
            if (8 * i >= stages * index_bits) continue;
            run[i] = _mm512_loadu_si512((u ? second : first) + 64 * i);
            PIN(run[i]);  // records are not aligned, which doubles the cost of loading it again
        }
        EACH_STAGE (s) {
            indices->bytes[s][u] = indices_of(run, stages, index_bits, s, order);
            PIN(indices->bytes[s][u]);
        }
    }
}

KERNEL_INLINE vq_lanes lanes_of(__m512i bytes) {
    __mmask64 upper = _mm512_movepi8_mask(bytes);
    return (vq_lanes){bytes, upper, _knot_mask64(upper)};
}

// Adds table[index] to each run's byte sums, or with `first` starts them.
KERNEL_INLINE void add_looked_up(const void *table, int index_bits, const vq_lanes index[2],
                                 bool first, __m512i *sums) {
    __m512i parts[4];
    UNROLL
    for (int p = 0; p < 4; p++) {
        if (p << 6 >= 1 << index_bits) continue;
        parts[p] = _mm512_load_si512((const __m512i *)table + p);
        PIN(parts[p]);
    }
    EACH_RUN (u) {
        __m512i found = index[u].bytes;
        if (index_bits == 6) {
            found = _mm512_permutexvar_epi8(found, parts[0]);
        } else {  // the first permute leaves the indices that it masks out in place, for the second
            found = _mm512_mask2_permutex2var_epi8(parts[2], found, index[u].upper, parts[3]);
            found = _mm512_mask2_permutex2var_epi8(parts[0], found, index[u].lower, parts[1]);
        }
        sums[u] = first ? found : _mm512_add_epi8(sums[u], found);
        PIN(sums[u]);
    }
}

KERNEL_INLINE void prefetch_run(const uint8_t *run, int bytes) {
    UNROLL
    for (int i = 0; i < 3; i++)
        if (64 * i < bytes) __builtin_prefetch(run + 64 * i);
}
