// What is kept from row to row until the calling statement ends. Start from {0}.
#pragma once

#include "core/task.h"

enum { STATEMENT_TASKS = 16 };

struct statement {
    bool trusted;       // no stored schema can be its caller
    open_model *model;  // the last one looked up
    bool model_is_default;
    struct {
        buffer recipe;
        task task;
    } tasks[STATEMENT_TASKS];
    size_t tasks_made;
};

// Lets go of all that depends on a model.
void statement_clear(statement *kept);

// What a task is made from: the caller's options, and one more that a function sets.
typedef struct {
    waste_goal goal;
    cell options;
    const char *key;  // or NULL
    cell value;       // as JSON
} task_recipe;

// Compiles a recipe once for the statement. A task also remembers its latest answers, so an alias
// that SQLite evaluates twice is computed once. The pointer lasts until the next such call.
const task *statement_task(call *c, task_recipe recipe);
