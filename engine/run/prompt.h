// From a task and an input to the tokens of a prompt.
#pragma once

#include "run/job.h"

// Builds the task's `history`, telling the model of its labels or its schema.
bool prompt_prepare(waste_task *task, waste_error *error);

// Fills in the job's tokens and keys, and starts its reply.
bool prompt_render(job *j, const waste_input *input, waste_error *error);
