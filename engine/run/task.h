// Generation options, checked and compiled once for any number of inputs.
#pragma once

#include "run/labels.h"
#include "run/memo.h"
#include "run/model.h"
#include "run/sampling.h"

// As the caller spelt them. A value that was not given is NULL.
typedef struct {
    json_t *system, *messages, *stop, *labels, *schema, *response_format;
    json_t *thinking, *tools, *tool_choice;
    bool raw;
    int64_t max_tokens;  // 0 for the default
    int64_t seed, image_tokens;
    double temperature;
    sampling_filters filters;
} task_options;

struct waste_task {
    waste_model *model;
    waste_goal goal;
    json_t *source;  // owns the values in `options`
    task_options options;
    bool has_seed;

    // What every prompt starts with: the system message, with any instruction, then `messages`.
    json_t *history;
    size_t history_images;
    json_t *response_format, *stops;
    conversation talk;  // all but the messages and the images
    label_set *labels;
    grammar *grammar;

    // Under the process lock.
    int users;  // the caller and its requests; they keep the model open
    int jobs;   // unfinished ones, which may outlast the users by a step
    size_t submitted;
    int64_t largest_request;  // in bytes

    memo memo;
};

static inline bool task_is_constrained(const waste_task *task) {
    return task->goal == WASTE_GENERATE && (task->labels || task->grammar);
}

// The schema that the caller gave, under either option, or NULL.
json_t *task_schema(const waste_task *task);

// Frees a task that has neither users nor jobs. Needs the lock.
void task_collect(waste_task *task);
