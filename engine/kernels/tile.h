// The tile: the one shape into which every format decodes, and which every kernel multiplies.
#pragma once

#include "kernels/matrix.h"

enum { TILE_ROWS = 64, TILE_COLUMNS = 128, SHORTEST_SPAN = 32 };
enum { MAX_SPANS = TILE_COLUMNS / SHORTEST_SPAN };

// Integer tiles and their activations hold each 8 columns as the even ones and then the odd ones,
// which is how 4-bit weights fall out of a mask and a shift. This gives the column at a place.
static inline int tile_column(int place) {
    return place / 8 * 8 + place % 4 * 2 + place / 4 % 2;
}

// One token's activations for the columns of a tile, with a scale and a sum for each span.
typedef struct {
    int8_t values[TILE_COLUMNS];
    float scales[MAX_SPANS];
    int32_t sums[MAX_SPANS];
} quantized_group;

// The columns that share a scale in the matrix's integer tiles, or 0 if it has only float tiles.
int tile_span(const matrix *m);

// Packing turns each block of TILE_ROWS rows on its side, so that a vector holds the same 4 bytes,
// or the same scale, of consecutive rows. This gives the layout after it, whose last block is
// whole in memory, or false for a format that is always multiplied as stored.
bool packed_layout(const matrix_layout *stored, matrix_layout *packed);
