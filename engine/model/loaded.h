// A network from the inside.
#pragma once

#include "model/screen.h"
#include "model/step.h"

struct network {
    const blueprint *design;
    network_settings settings;
    workspace ws;
    size_t scratch_bytes, hidden_bytes;  // the last step's hidden states lead the scratch
    layer *layers;
    weight head;
    screen screen;
    bool may_screen;
    const float *final_norm, *final_blend, *final_blend_norm;
    float *vectors;  // the memory behind all of them
    os_file *embedding;
    const stored_expert **experts;  // by layer
    expert_cache *cache;            // NULL in a dense model
};

// A layer with none of its weights read.
layer layer_of(const blueprint *design, int index);

// The scratch that a step or a call of the head takes for each token, at most.
size_t step_scratch(const blueprint *design);
size_t head_scratch(const blueprint *design);

void embed(step *s, const network *net, activations out);

// Bracket every use of the workspace. The end gives the first failure.
void begin_pass(network *net, phase first);
bool end_pass(network *net, waste_error *error);
