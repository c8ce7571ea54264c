// Turns a step's hidden states into its jobs' progress: tokens, label scores, logits.
#pragma once

#include "model/network.h"

// Enough for a step's own records of one token.
enum { STEP_BYTES_PER_TOKEN = 256 };

typedef struct output_space output_space;

// What the space takes, whatever the step's size.
int64_t outputs_memory(const blueprint *design);
output_space *outputs_new(const blueprint *design, size_t step_tokens);
void outputs_free(output_space *space);

// Runs without the lock. A fault of one job ends that job; false means that the step failed.
bool outputs_take(waste_model *model, const float *hidden, waste_error *error);
