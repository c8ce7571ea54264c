// Moonshot's preprocessing: from an image file to the patches that the tower takes.
#pragma once

#include "model/vision/decode.h"

// A patch is PATCH_SIDE pixels square, and a cell of MERGE by MERGE patches becomes one position.
enum { PATCH_SIDE = 14, PATCH_VALUES = 3 * PATCH_SIDE * PATCH_SIDE, MERGE = 2 };
enum { CELL_PATCHES = MERGE * MERGE };

typedef struct {
    int patch_limit, side_limit;  // in patches
    float mean[3], deviation[3];
    int square;       // of the chessboard that shows through clear pixels
    int backdrop[2];  // its shades, the first at the top left
} patch_spec;

typedef struct {
    image_header file;
    int width, height;  // after shrinking
    int columns, rows;  // of patches, after padding
} patch_grid;

bool patches_plan(const patch_spec *spec, waste_bytes file, int max_positions, patch_grid *grid,
                  waste_error *error);
// The memory that patches_cut() takes for a while.
int64_t patches_working_bytes(const patch_grid *grid);
// Writes [rows · columns][channel][y][x] floats.
bool patches_cut(const patch_spec *spec, waste_bytes file, const patch_grid *grid, float *patches,
                 waste_error *error);

static inline int patches_count(const patch_grid *grid) {
    return grid->rows * grid->columns;
}
