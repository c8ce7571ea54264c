// The codebooks of one vector-quantized matrix, in the forms that the kernels look up.
#pragma once

#include "kernels/tile.h"

enum { VQ_ENTRIES = 256, VQ_DIMENSION = 8, VQ_BLOCK_ROWS = 64, VQ_MOST_STAGES = 8 };
enum { VQ_TILE_VECTORS = TILE_COLUMNS / VQ_DIMENSION };

// With 8 dimensions, entries are also rounded to int8 on one `step`, small enough that no sum of
// entries leaves ±127. Their dimensions are in tile order, and missing entries are zero.
typedef struct {
    int8_t by_dimension[VQ_DIMENSION][VQ_ENTRIES];
    uint8_t by_quad[2][VQ_ENTRIES][4];  // plus 128; of each 64 entries, 4i + j is at 16j + i
    uint64_t by_entry[VQ_ENTRIES];  // Σ value · 256^dimension, so that one addition adds all eight
} vq_stage;

struct codebooks {
    vq_spec spec;
    float step;
    float *vectors;  // [stage][entry][dimension], as stored
    _Alignas(64) vq_stage stages[];
};

size_t codebooks_bytes(const vq_spec *spec);
// Lays out empty codebooks in zeroed memory, aligned to 64, for the caller to fill `vectors`.
codebooks *codebooks_place(void *memory, const vq_spec *spec);
// Derives the rest from `vectors`.
void codebooks_round(codebooks *books);

static inline int vq_index_bytes(const vq_spec *spec) {
    return spec->stages * spec->index_bits / 8;
}

static inline int vq_index(const uint8_t *indices, int index_bits, int stage) {
    if (index_bits == 8) return indices[stage];
    return (indices[0] | indices[1] << 8 | indices[2] << 16) >> 6 * stage & 63;
}
