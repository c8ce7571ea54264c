// The threads of one conversion or verification. The calling thread only watches them: it reports
// their progress, and its own stack and floating-point mode play no part in the result.
#pragma once

#include "kernels/kernels.h"
#include "os/thread.h"
#include "run/settings.h"

typedef struct {
    const kernel_set *kernels;
    process_settings settings;
    waste_observer observer;
    int64_t total, skipped;  // in weights, as is `done`, which leaves out the skipped
    _Atomic int64_t done;
} workforce;

// What a thread may need at the same time.
typedef enum {
    AREA_STORED,
    AREA_WEIGHTS,
    AREA_OTHER_WEIGHTS,
    AREA_OUTPUT,
    AREAS,
} worker_area;

typedef struct {
    struct shift *shift;
    const encoder_set *encoders;
    waste_error error;
    void *areas[AREAS];
    size_t sizes[AREAS];
    pthread_t thread;
    int cpu;
} worker;

// On failure it leaves the reason in the worker's `error`.
typedef bool worker_task(worker *w, const void *context, int index);

// With `threads` 0, takes the process's setting.
bool workforce_start(workforce *force, int threads, waste_observer observer, waste_error *error);
// Runs task(…, i) for each i below `count`, until one fails or the observer cancels. Fewer threads
// take part if so many times `bytes_each` would be too much memory.
bool workforce_run(workforce *force, int count, int64_t bytes_each, worker_task *task,
                   const void *context, waste_error *error);

// Page-aligned memory that lasts until the area is next asked for, or NULL.
void *worker_memory(worker *w, worker_area area, size_t bytes);
// Counts weights as done. Fails when the task should give up.
bool worker_advance(worker *w, int64_t weights);
