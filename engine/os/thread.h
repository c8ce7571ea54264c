// Threads and time. Mutexes and atomics come straight from POSIX and C11.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"

typedef enum {
    THREAD_COMPUTE,  // has a fixed floating-point mode, whatever the host's is
    THREAD_IO,       // runs in short bursts, and should get a core as soon as it wakes
} thread_role;

// The thread has a stack of at least 1 MiB and receives none of the host's signals.
bool thread_start(pthread_t *thread, thread_role role, void *(*run)(void *), void *argument,
                  waste_error *error);
// Keeps the calling thread on one CPU, where the system allows it; -1 frees it again.
// A thread that it starts is not pinned.
void thread_pin(int cpu);

// The cores worth computing on, within the process's affinity and CPU quota.
int cpu_count(void);
// Arm only: whether the CPU has the sdot instruction.
bool cpu_has_dot_products(void);
// A hint to the core from inside a spin loop.
void cpu_relax(void);

// Monotonic.
double clock_seconds(void);
// Returns false once the deadline, on clock_seconds(), has passed.
bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, double deadline);
