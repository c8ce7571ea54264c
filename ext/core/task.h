// Generation options, compiled for a model.
#pragma once

#include "core/models.h"

typedef struct {
    open_model *model;
    waste_task *engine;
    size_t batch;     // the most rows in flight, or 0 for as many as the budget allows
    uint64_t digest;  // of the model and of the options that decide an answer
} task;

// Takes `model` and `batch` out of the options and gives the rest to the engine.
bool task_open(call *c, waste_goal goal, json_t *options, task *result);
// The same, from the text of the options, for generating.
bool task_open_text(call *c, cell options, task *result);
// Accepts {0}.
void task_close(task *t);
