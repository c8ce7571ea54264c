#include "kernels/codebooks.h"

#include <math.h>

#include "base/numbers.h"

static size_t vectors_offset(const vq_spec *spec) {
    return sizeof(codebooks) + spec->stages * sizeof(vq_stage);
}

size_t codebooks_bytes(const vq_spec *spec) {
    size_t floats = (size_t)spec->stages * spec->entries * spec->dimension;
    return ROUND_UP(vectors_offset(spec) + floats * sizeof(float), 64);
}

codebooks *codebooks_place(void *memory, const vq_spec *spec) {
    codebooks *books = memory;
    books->spec = *spec;
    books->vectors = (float *)((char *)memory + vectors_offset(spec));
    return books;
}

static float value_of(const codebooks *books, int stage, int entry, int dimension) {
    if (entry >= books->spec.entries) return 0;
    return books->vectors[(stage * books->spec.entries + entry) * VQ_DIMENSION + dimension];
}

static float largest_sum(const codebooks *books) {
    float largest = 0;
    for (int dimension = 0; dimension < VQ_DIMENSION; dimension++) {
        float high = 0, low = 0;
        for (int stage = 0; stage < books->spec.stages; stage++) {
            float stage_high = 0, stage_low = 0;
            for (int entry = 0; entry < books->spec.entries; entry++) {
                stage_high = fmaxf(stage_high, value_of(books, stage, entry, dimension));
                stage_low = fminf(stage_low, value_of(books, stage, entry, dimension));
            }
            high += stage_high;
            low += stage_low;
        }
        largest = fmaxf(largest, fmaxf(high, -low));
    }
    return largest;
}

void codebooks_round(codebooks *books) {
    if (books->spec.dimension != VQ_DIMENSION) return;
    // Rounding can add half a step at each stage.
    books->step = largest_sum(books) / (127.4f - 0.5f * (float)books->spec.stages);
    for (int s = 0; s < books->spec.stages; s++)
        for (int entry = 0; entry < VQ_ENTRIES; entry++)
            for (int place = 0; place < VQ_DIMENSION; place++) {
                float steps = value_of(books, s, entry, tile_column(place)) / books->step;
                int8_t value = (int8_t)(isfinite(steps) ? lrintf(steps) : 0);
                vq_stage *stage = &books->stages[s];
                stage->by_dimension[place][entry] = value;
                int lane = entry / 64 * 64 + entry % 4 * 16 + entry % 64 / 4;
                stage->by_quad[place / 4][lane][place % 4] = (uint8_t)(value + 128);
                stage->by_entry[entry] += (uint64_t)(int64_t)value << 8 * place;
            }
}
