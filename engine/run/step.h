// One pass of the network over parts of many jobs: choosing the parts, and settling them after.
#pragma once

#include "run/job.h"
#include "run/outputs.h"

// Goes with the step_item of the same index.
typedef struct {
    job *owner;
    block *replaced;  // the fixed state that it starts from, when it writes another
    // Its last `drafted` tokens are guesses, of which the first `confirmed` turn out right.
    int drafted, confirmed;
    // A path of labels runs in a sequence of its own, which is then thrown away.
    bool branches;
    size_t path;
    sequence branch;
} step_part;

struct step {
    step_item *items;
    step_part *parts;
    const float **embeddings;  // by token, for the items that have images
    int count, tokens;
    int64_t borrowed_bytes;  // of scratch, counted among the blocks in use
    bool crowded;            // jobs were left out for want of room
    output_space *outputs;
};

step *step_new(const waste_model *model);
void step_free(step *s);

// All of these need the lock.

// Evicts prefixes and sets jobs aside until the blocks in use fit their limit, if they can.
void step_shed(waste_model *model);
// Leaves the step empty only when the first job cannot have the memory that it needs. Without
// `with_background`, background jobs run only if no others do.
void step_build(waste_model *model, bool with_background);
// `failure` is NULL after a step that ran.
void step_settle(waste_model *model, const waste_error *failure);
