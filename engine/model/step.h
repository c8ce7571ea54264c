// One step of the forward pass, and the parts that it is made of. Each part takes the normalized
// input x, [tokens][width], and writes its update of the residual stream to `out`.
#pragma once

#include "model/linear.h"
#include "model/network.h"
#include "store/expert_cache.h"

typedef struct {
    const layer_blueprint *design;
    int index;
    weight matrices[MATRIX_ROLES];
    const float *vectors[VECTOR_ROLES];  // NULL where absent; taps are turned to [tap][channel]
    size_t fixed_offset, page_offset;    // of its state, in floats
} layer;

typedef struct {
    const step_item *item;
    int position;
} token_place;

typedef struct {
    workspace *ws;
    const blueprint *design;
    const network_settings *settings;
    expert_cache *cache;
    const step_item *items;
    int item_count, tokens;
    token_place *places;  // of each token
    int *first_token;     // of each item
} step;

// The position of the item's first token that needs a hidden state.
static inline int first_output(const step_item *item) {
    return item->position + item->count - item->outputs;
}

// What one layer's mixer keeps for a sequence: fixed floats, or rows of floats for each position.
typedef struct {
    size_t fixed_floats;
    bool fixed_is_optional;
    int rows;
    size_t row_floats;
} mixer_state;

mixer_state delta_state(const blueprint *design, const layer_blueprint *l);
mixer_state latent_state(const blueprint *design, const layer_blueprint *l);
mixer_state grouped_state(const blueprint *design, const layer_blueprint *l);
mixer_state mixer_state_of(const blueprint *design, const layer_blueprint *l);

// A mixer returns its heads' outputs, which M_OUTPUT has yet to combine.
activations mix_delta(step *s, layer *l, activations x);
activations mix_latent(step *s, layer *l, activations x);
activations mix_grouped(step *s, layer *l, activations x);

void feed_dense(step *s, layer *l, activations x, activations out);
// `next` is the layer whose experts to guess, or NULL.
void feed_routed(step *s, layer *l, layer *next, activations x, activations out);
