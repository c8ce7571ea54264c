// The inside of a vision_blueprint, for the tower to load and run.
#pragma once

#include "model/vision.h"
#include "model/vision/patches.h"

enum { BLOCK_QKV, BLOCK_OUTPUT, BLOCK_UP, BLOCK_DOWN, BLOCK_MATRICES };
enum { BLOCK_ATTENTION_NORM, BLOCK_FFN_NORM, BLOCK_VECTORS };
enum { PROJECTOR_IN, PROJECTOR_OUT, PROJECTOR_MATRICES };

// Kept as floats. The patch projection is among them because it may be stored in rows of 14.
enum { TOWER_PATCH_PROJECTION, TOWER_POSITIONS, TOWER_FINAL_NORM, PROJECTOR_NORM, TOWER_VECTORS };

enum { TOWER_MAX_BLOCKS = 256 };

struct vision_blueprint {
    patch_spec preprocessing;
    int width, inner_width, heads, head_width;
    int position_rows, position_columns;
    int text_width;
    float projector_epsilon;
    stored_matrix vectors[TOWER_VECTORS];
    stored_matrix projector[PROJECTOR_MATRICES];
    int block_count;
    struct {
        stored_matrix matrices[BLOCK_MATRICES];
        stored_matrix vectors[BLOCK_VECTORS];
    } blocks[];
};
