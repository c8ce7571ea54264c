// The residual stream: the sum p of a token's embedding and every update so far.
//
// With attention residuals, p restarts every few layers, and its earlier values are kept as closed
// blocks. A sublayer then reads a softmax blend of those and p.
#pragma once

#include "model/step.h"

typedef struct {
    activations sum;
    activations update;  // written by a sublayer, and added by the next read
    activations input;   // what a read gives
    activations blocks[MAX_RESIDUAL_BLOCKS];
    int block_count;
    bool has_update;
} residual;

// Where a sublayer, or the head, reads the stream.
typedef struct {
    const float *norm, *blend, *blend_norm;
    int after_layer;  // the layer that has just ended, or −1
    bool closes_block;
    float scale;
} read_site;

// The caller fills `sum` with the embeddings.
residual take_residual(step *s);
activations read_residual(step *s, residual *stream, read_site site);
// Drops the tokens that need no hidden state from the step, the stream and a mixer's outputs.
void keep_outputs(step *s, residual *stream, activations heads, int heads_width);
