// The inside of a vision_blueprint, for the tower to load and run.
#pragma once

#include "model/vision.h"
#include "model/vision/patches.h"
#include "store/weight.h"

// Matrices and vectors are each one list: those that the tower has once, then each block's.
enum { PROJECTOR_IN, PROJECTOR_OUT, TOWER_MATRICES };
enum { BLOCK_QKV, BLOCK_OUTPUT, BLOCK_UP, BLOCK_DOWN, BLOCK_MATRICES };
// Kept as floats. The patch projection is among them because it may be stored in rows of 14.
enum { TOWER_PATCH_PROJECTION, TOWER_POSITIONS, TOWER_FINAL_NORM, PROJECTOR_NORM, TOWER_VECTORS };
enum { BLOCK_ATTENTION_NORM, BLOCK_FFN_NORM, BLOCK_VECTORS };

#define MATRICES_BEFORE(block) (TOWER_MATRICES + BLOCK_MATRICES * (block))
#define VECTORS_BEFORE(block) (TOWER_VECTORS + BLOCK_VECTORS * (block))

enum { MAX_BLOCKS = 256 };

struct vision_blueprint {
    patch_spec preprocessing;
    int block_count, width, inner_width, heads, head_width;
    int position_rows, position_columns;
    int text_width;
    float projector_epsilon;
    stored_matrix vectors[VECTORS_BEFORE(MAX_BLOCKS)];
    weight matrices[];  // none of them resident
};
