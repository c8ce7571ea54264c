// The parts of thread.h that are the same on every system.
#include "os/thread.h"

#include <fenv.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "os/system.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

// Subnormals are flushed because a decaying recurrent state fills with them, and they are slow.
static void fix_float_mode(void) {
    fesetenv(FE_DFL_ENV);
#if defined(__x86_64__)
    _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(UINT64_C(1) << 24));
#endif
}

void cpu_relax(void) {
#if defined(__x86_64__)
    _mm_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

typedef struct {
    thread_role role;
    void *(*run)(void *);
    void *argument;
} thread_job;

static void *begin_thread(void *argument) {
    thread_job job = *(thread_job *)argument;
    free(argument);
    thread_pin(-1);
    if (job.role == THREAD_COMPUTE) fix_float_mode();
    system_take_role(job.role);
    return job.run(job.argument);
}

bool thread_start(pthread_t *thread, thread_role role, void *(*run)(void *), void *argument,
                  waste_error *error) {
    thread_job *job = malloc(sizeof *job);
    if (!job) return fail_memory(error);
    *job = (thread_job){role, run, argument};
    pthread_attr_t attributes;
    int cause = pthread_attr_init(&attributes);
    if (!cause) {
        pthread_attr_setstacksize(&attributes, 3 * MIB / 2);
        cause = system_create_thread(thread, &attributes, begin_thread, job);
        pthread_attr_destroy(&attributes);
    }
    if (!cause) return true;
    free(job);
    return fail(error, WASTE_NO_MEMORY, "cannot start a thread: %s", strerror(cause));
}

double clock_seconds(void) {
    return seconds_on(CLOCK_MONOTONIC);
}

bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, double deadline) {
    // Capped so that an infinite deadline converts; waking early is allowed.
    double seconds = deadline - clock_seconds();
    if (seconds <= 0) return false;
    system_wait(condition, mutex, MIN(seconds, 3600));
    return clock_seconds() < deadline;
}
