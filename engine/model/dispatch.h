// Keeps the disk and the cores busy together: asks for a layer's experts, and runs them in the
// order that they arrive.
#pragma once

#include "model/router.h"
#include "model/wave.h"

// Narrow, because sizing the scratch puts a dispatch on the stack of the host's thread.
typedef struct {
    uint16_t experts[MAX_EXPERTS];
    int count;
} expert_list;

typedef struct {
    step *s;
    const layer *l;
    int first_job[MAX_EXPERTS + 1];  // by expert
    int *job_tokens;                 // by job
    int *job_of;                     // [token][rank]
    expert_list unread, reading, cached, guesses;
    int guessed_layer;
} dispatch;

// Groups the tokens by expert and starts the first reads.
void dispatch_start(dispatch *d, step *s, const layer *l, const routing *chosen);
// Reads these tokens' experts for a later layer, once this one needs the disk no more.
void dispatch_guess(dispatch *d, const layer *later, const routing *guessed, int tokens);
// Runs every job, and lets go of the experts even after a failure.
void dispatch_finish(dispatch *d, const expert_jobs *jobs);
