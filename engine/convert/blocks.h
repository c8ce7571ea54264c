// Reads a stored matrix of any format as floats, TILE_ROWS rows at a time.
#pragma once

#include "base/numbers.h"
#include "convert/workforce.h"
#include "store/files.h"

typedef struct {
    const model_files *files;
    const stored_matrix *stored;
    const codebooks *books;  // for FORMAT_VQ
} block_source;

typedef struct {
    matrix stored;  // in the worker's AREA_STORED
    block_column *columns;
    block_column peaks;  // each row's largest magnitude
} weight_block;

static inline int64_t weights_of(const matrix_layout *layout) {
    return (int64_t)layout->rows * layout->columns;
}

static inline int blocks_of(const matrix_layout *layout) {
    return DIVIDE_UP(layout->rows, TILE_ROWS);
}

static inline size_t block_bytes(int columns) {
    return ROUND_UP((size_t)columns, TILE_COLUMNS) * sizeof(block_column);
}

// Reads the block of this number into `area`. A weight that is not finite is an error.
bool block_read(worker *w, block_source source, int number, worker_area area, weight_block *block);
// The same into AREA_WEIGHTS, but also refusing weights that are too large for f16 scales.
bool block_read_to_quantize(worker *w, block_source source, int number, weight_block *block);
