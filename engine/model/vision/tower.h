// The vision tower and its projector: from an image's patches to embeddings.
#pragma once

#include "model/vision/design.h"
#include "store/trunk.h"

struct vision_tower {
    const vision_blueprint *design;
    network_settings settings;
    pool *workers;
    trunk *resident;
    float *floats;  // holds the vectors
    const float *vectors[VECTORS_BEFORE(MAX_BLOCKS)];
    weight matrices[];
};

size_t tower_scratch_bytes(const vision_blueprint *design, const patch_grid *grid);
// `features`, unless NULL, gets [patch][width]: what the tower hands to its projector.
bool tower_run(vision_tower *tower, const patch_grid *grid, const float *patches, float *features,
               float *embeddings, waste_error *error);
