// The trellis-coded format, TCQ. docs/formats.md gives it in full.
//
// Each TILE_COLUMNS weights of a row are a signed Hadamard transform of as many int8 levels. A
// weight's bits are one step of a path that runs along the row, and the rest. The last four steps
// choose one level in every four, and the rest choose among those.
#pragma once

#include "kernels/tile.h"

// A tile is `bits` planes of TRELLIS_WORDS words for each row. The first plane is the path.
enum { TRELLIS_LEAST_BITS = 2, TRELLIS_MOST_BITS = 4, TRELLIS_WORDS = TILE_COLUMNS / 32 };
enum { TRELLIS_STATES = 8, TRELLIS_SUBSETS = 4 };

// Brings a row's scale near the size of its weights, which keeps it a normal f16.
#define TRELLIS_UNIT 0x1p-9f

typedef struct {
    float deviation;    // of the Gaussian that the levels were fitted to
    int8_t levels[32];  // 2 << bits of them
} trellis_code;

static const trellis_code TRELLIS_CODES[TRELLIS_MOST_BITS + 1] = {
    // Twice over, so that the decoder need not clear the bit above an index.
    [2] = {68.1f, {-127, -73, -41, -13, 13, 41, 73, 127, -127, -73, -41, -13, 13, 41, 73, 127}},
    [3] = {51.3f, {-127, -91, -68, -52, -38, -27, -15, -5, 5, 15, 27, 38, 52, 68, 91, 127}},
    [4] = {41.4f,
           {-127, -102, -86, -73, -63, -55, -48, -42, -36, -31, -26, -21, -16, -11, -7,  -2,
            2,    7,    11,  16,  21,  26,  31,  36,  42,  48,  55,  63,  73,  86,  102, 127}},
};

// A set bit negates its column. These are the first 128 bits of the fraction of π.
static const uint32_t TRELLIS_SIGNS[TRELLIS_WORDS] = {0x243F6A88, 0x85A308D3, 0x13198A2E,
                                                      0x03707344};

static inline bool trellis_negates(int column) {
    return TRELLIS_SIGNS[column / 32] >> column % 32 & 1;
}

// `window` has this step in bit 0 and the three before it above. The generators are 13 and 04
// octal.
static inline int trellis_subset(int window) {
    return 2 * ((window ^ window >> 1 ^ window >> 3) & 1) + (window >> 2 & 1);
}

// Within a tile, step t is bit t / 4 of word t % 4, and decides the level at this column. In that
// order, the steps before a word's are whole words too, and levels fall out as Q4's nibbles do.
static inline int trellis_column(int step) {
    int word = step % TRELLIS_WORDS, bit = step / TRELLIS_WORDS;
    return 32 * word + 8 * (bit % 4) + bit / 4;
}

// The reference decoder, as matrix_read_row() but with the row's scale given.
void trellis_read_row(const matrix *m, int row, float scale, int first, int count, float *weights);
