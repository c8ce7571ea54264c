// Threads that share out numbered tasks. They spin briefly between runs, then sleep.
#pragma once

#include "base/error.h"

enum { POOL_MAX_THREADS = 256 };

typedef struct pool pool;
typedef void pool_task(void *context, int index);

// `threads` counts the caller of pool_run(). `cpus`, unless NULL, gives a CPU for each thread;
// the first is for the caller to pin itself to.
pool *pool_new(int threads, const int *cpus, waste_error *error);
void pool_free(pool *workers);
int pool_threads(const pool *workers);

// Runs task(context, i) for each i below `count`, roughly in order, and returns when all are done.
// Callers on different threads take turns. A task must not call it.
void pool_run(pool *workers, int count, pool_task *task, void *context);
