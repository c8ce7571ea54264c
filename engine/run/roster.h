// The parts of jobs that go through one step of the network: choosing them, and settling them
// after.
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
} roster_part;

struct roster {
    step_item *items;
    roster_part *parts;
    const float **embeddings;  // by token, for the items that have images
    int count, tokens;
    int64_t borrowed_bytes;  // of scratch, counted among the blocks in use
    bool crowded;            // jobs were left out for want of room
    output_space *outputs;
};

roster *roster_new(const waste_model *model);
void roster_free(roster *r);

// All of these need the lock.

// Evicts prefixes and sets jobs aside until the blocks in use fit their limit, if they can.
void roster_shed(waste_model *model);
// Leaves the step empty only when the first job cannot have the memory that it needs. Without
// `with_background`, background jobs run only if no others do.
void roster_build(waste_model *model, bool with_background);
// `failure` is NULL after a step that ran.
void roster_settle(waste_model *model, const waste_error *failure);
