// Softmax attention for a ragged batch, on every thread.
#pragma once

#include "model/step.h"

// Consecutive tokens of one sequence, whose keys and values are already in its blocks.
typedef struct {
    float *const *blocks;
    int token, position, count;    // of the first, in the batch and in the sequence, and how many
    int first_wanted;              // tokens at earlier positions get no output
    int first_group, first_query;  // filled in by attend_spans()
} attention_span;

typedef struct {
    attention_memory memory;  // of the first key head, without its blocks
    size_t key_head_stride;   // from one key head's offsets to the next one's
    int heads, key_heads;
    activations queries, outputs;      // may be the same
    size_t query_pitch, output_pitch;  // from one head to the next
    bool sees_ahead;                   // each token sees its whole span, as in an image
    int window;                        // 0 for no limit
    const float *sinks;                // per head, or NULL
} attention_plan;

// All of an item's tokens. Of the last layer, only those that need a hidden state want an output.
attention_span span_of_item(const step *s, const layer *l, int index);
void attend_spans(workspace *ws, const attention_plan *plan, attention_span *spans, int count);
