// A model's open files and every weight that the engine would read from them.
#pragma once

#include "model/blueprint.h"
#include "store/files.h"

typedef enum { USE_VECTOR, USE_ROUTER, USE_VOCABULARY, USE_MATRIX, USE_VISION } tensor_use;

typedef struct {
    char name[256];  // as a container spells it
    const waste_tensor *listed;
    stored_matrix stored;
    tensor_use use;
} trunk_item;

typedef struct {
    const waste_manifest *manifest;
    blueprint *design;
    model_files *files;
    trunk_item *trunk;  // in the order of use
    int trunk_count;
    int routed_layers;
    int64_t trunk_weights, layer_weights;  // the latter of one layer's experts
} inventory;

// Pair with inventory_close() either way.
bool inventory_open(inventory *model, const waste_manifest *manifest, waste_error *error);
void inventory_close(inventory *model);

static inline int64_t inventory_weights(const inventory *model) {
    return model->trunk_weights + model->routed_layers * model->layer_weights;
}

// Whether the family is one that the common container format describes: Kimi's and DeepSeek's.
bool has_common_format(const blueprint *design);

extern const char *const EXPERT_MATRIX_NAMES[EXPERT_MATRICES];
