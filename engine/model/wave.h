// Runs a handful of experts that are in memory, each on the tokens that chose it.
#pragma once

#include "model/step.h"

enum { MAX_WAVE = 64 };

// A job is one token's visit to one expert. An expert's jobs are consecutive.
typedef struct {
    operand inputs;       // `chosen` gives each job's token
    operand hidden;       // by job, quantized if the experts take that
    activations outputs;  // by job
} expert_jobs;

typedef struct {
    matrix matrices[EXPERT_MATRICES];
    int expert, first_job, job_count;
} wave_member;

// Takes scratch for `count` jobs on these tokens.
expert_jobs take_jobs(step *s, const layer *l, activations x, const int *job_tokens, int count);

// A rough cost, in units of one token through one expert.
static inline int expert_cost(int job_count) {
    return 8 + job_count;
}

void run_wave(step *s, const layer *l, const expert_jobs *jobs, const wave_member *members,
              int count);
