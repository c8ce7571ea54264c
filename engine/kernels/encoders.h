// The converter's inner loops. Each works on a block of TILE_ROWS rows with one row in each lane,
// never fuses a multiply with an add, and so gives the same bytes in every kernel set.
#pragma once

#include "kernels/codebooks.h"
#include "kernels/tile.h"

// One column of a block's weights. A block has whole tiles of these, with zeros past its edges.
typedef struct {
    _Alignas(64) float rows[TILE_ROWS];
} block_column;

// One dimension's worth of vectors to quantize is a column, so a batch is TILE_ROWS vectors.
typedef struct {
    block_column dimensions[VQ_DIMENSION];
} vector_batch;

// One stage's codebook. The search is in int8, on a grid of 1 / `steps_per_unit`.
typedef struct {
    int count;
    float steps_per_unit;
    float centres[VQ_ENTRIES][VQ_DIMENSION];
    int8_t rounded[VQ_ENTRIES][VQ_DIMENSION];
    int32_t sums[VQ_ENTRIES], half_squares[VQ_ENTRIES];  // of each rounded centre
} centre_table;

// Derives the rest from the first three members.
void centres_round(centre_table *table);

typedef struct {
    // Decodes a block of any format. Gives each row's largest magnitude, ∞ if any is not finite.
    void (*read_block)(const matrix *block, block_column *columns, block_column *peaks);
    // Writes `layout->rows` rows of Q8 or Q4, in groups of TILE_COLUMNS.
    void (*encode_groups)(const block_column *columns, const matrix_layout *layout, uint8_t *values,
                          uint8_t *scales);
    // Writes a block and `layout->rows` scales. Uses up `columns`, and needs as much `scratch`.
    void (*encode_trellis)(block_column *columns, const matrix_layout *layout, void *scratch,
                           uint8_t *values, uint8_t *scales);
    // Finds each vector's nearest centre and, unless NULL, what remains of it, which may be
    // `batch`.
    void (*nearest_centres)(const centre_table *table, const vector_batch *batch,
                            uint8_t nearest[TILE_ROWS], vector_batch *remainders);
} encoder_set;
