// The settings of the process and of a model, and how users spell them.
#pragma once

#include "base/options.h"
#include "base/pool.h"

// In each, zero means the default.
typedef struct {
    int64_t budget;
    int threads;
    int cpu_count;
    int cpus[POOL_MAX_THREADS];
} process_settings;

typedef struct {
    int64_t context;
    int64_t step_tokens;
    bool exact, verify, direct_io, lookahead;
} model_settings;

// Changes the process settings that the options name, and fills all of the model's. Where either
// is NULL, its keys are refused.
bool settings_read(const char *options, process_settings *of_process, model_settings *of_model,
                   waste_error *error);

// Such as "1.50 GiB (1610612736 bytes)".
typedef struct {
    char text[64];
} size_text;

size_text describe_size(int64_t bytes);
