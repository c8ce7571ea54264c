// Turns an image file into the embeddings that stand for it in a prompt.
#pragma once

#include "model/network.h"
#include "text/chat.h"

// The tower's sizes, its preprocessing and where its weights lie.
typedef struct vision_blueprint vision_blueprint;

// Fails with WASTE_UNSUPPORTED for a model that takes no images.
vision_blueprint *vision_blueprint_new(const waste_manifest *manifest, const blueprint *text,
                                       waste_error *error);
void vision_blueprint_free(vision_blueprint *design);

typedef struct {
    chat_image shape;
    int64_t working_bytes;  // that encoding it takes for a while, beyond the tower's weights
} image_plan;

// Reads only the file's header. A broken or oversized image is WASTE_BAD_INPUT.
bool vision_measure(const vision_blueprint *design, waste_bytes file, int max_positions,
                    image_plan *plan, waste_error *error);

typedef struct vision_tower vision_tower;

int64_t vision_tower_bytes(const vision_blueprint *design);
// Of the settings, uses the kernels, the precision, `verify` and the cancellation.
vision_tower *vision_tower_open(const vision_blueprint *design, const model_files *files,
                                pool *workers, const network_settings *settings,
                                waste_error *error);
void vision_tower_close(vision_tower *tower);

// Writes [positions][the model's width] floats.
bool vision_encode(vision_tower *tower, waste_bytes file, int max_positions, float *embeddings,
                   waste_error *error);
