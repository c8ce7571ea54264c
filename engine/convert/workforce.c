#include "convert/workforce.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "os/memory.h"
#include "run/process.h"

#define MOST_MEMORY GIB  // for all of the threads
static const double REPORT_SECONDS = 0.02;

// One call of workforce_run().
typedef struct shift {
    workforce *force;
    worker_task *task;
    const void *context;
    int count;
    atomic_int next;
    atomic_bool stopping;
    pthread_mutex_t lock;
    pthread_cond_t ended;
    int running;
    waste_error *error;  // the first
} shift;

bool workforce_start(workforce *force, int threads, waste_observer observer, waste_error *error) {
    *force = (workforce){.kernels = kernels_choose(error), .observer = observer};
    process_enter();
    force->settings = process.settings;
    force->settings.threads = threads ? threads : process_threads(&process.settings);
    process_leave();
    return force->kernels;
}

static void stop_shift(shift *s, const waste_error *reason) {
    if (!atomic_exchange(&s->stopping, true)) *s->error = *reason;
}

static void *work(void *argument) {
    worker *w = argument;
    shift *s = w->shift;
    if (w->cpu >= 0) thread_pin(w->cpu);
    for (int index; !s->stopping && (index = s->next++) < s->count;)
        if (!s->task(w, s->context, index)) stop_shift(s, &w->error);
    for (int area = 0; area < AREAS; area++) memory_unmap(w->areas[area], w->sizes[area]);
    pthread_mutex_lock(&s->lock);
    if (--s->running == 0) pthread_cond_signal(&s->ended);
    pthread_mutex_unlock(&s->lock);
    return NULL;
}

static void report(shift *s) {
    const workforce *force = s->force;
    waste_progress now = {force->skipped + force->done, force->total, force->skipped};
    if (force->observer.report && !s->stopping &&
        !force->observer.report(force->observer.context, &now))
        stop_shift(s, &(waste_error){WASTE_CANCELLED, "cancelled"});
}

static void watch(shift *s, int started) {
    pthread_mutex_lock(&s->lock);
    s->running += started;  // those that have ended already took it below zero
    while (s->running > 0) {
        if (condition_wait_until(&s->ended, &s->lock, clock_seconds() + REPORT_SECONDS)) continue;
        pthread_mutex_unlock(&s->lock);
        report(s);
        pthread_mutex_lock(&s->lock);
    }
    pthread_mutex_unlock(&s->lock);
}

static int hire(shift *s, worker *workers, int count) {
    const process_settings *settings = &s->force->settings;
    for (int i = 0; i < count; i++) {
        worker *w = &workers[i];
        w->shift = s, w->encoders = &s->force->kernels->encoders;
        w->cpu = settings->cpu_count ? settings->cpus[i % settings->cpu_count] : -1;
        if (thread_start(&w->thread, THREAD_COMPUTE, work, w, &w->error)) continue;
        stop_shift(s, &w->error);
        return i;
    }
    return count;
}

bool workforce_run(workforce *force, int count, int64_t bytes_each, worker_task *task,
                   const void *context, waste_error *error) {
    int64_t affordable = MOST_MEMORY / MAX(bytes_each, 1);
    int threads = (int)MAX(1, MIN(MIN(force->settings.threads, count), affordable));
    worker *workers = calloc((size_t)threads, sizeof *workers);
    if (!workers) return fail_memory(error);
    shift s = {force, task, context, count, .error = error};
    pthread_mutex_init(&s.lock, NULL);
    pthread_cond_init(&s.ended, NULL);
    int started = hire(&s, workers, threads);
    watch(&s, started);
    for (int i = 0; i < started; i++) pthread_join(workers[i].thread, NULL);
    report(&s);
    pthread_cond_destroy(&s.ended);
    pthread_mutex_destroy(&s.lock);
    free(workers);
    return !s.stopping;
}

void *worker_memory(worker *w, worker_area area, size_t bytes) {
    if (w->sizes[area] >= bytes) return w->areas[area];
    memory_unmap(w->areas[area], w->sizes[area]);
    w->areas[area] = memory_map(bytes);
    w->sizes[area] = w->areas[area] ? bytes : 0;
    if (!w->areas[area]) (void)fail_memory(&w->error);
    return w->areas[area];
}

bool worker_advance(worker *w, int64_t weights) {
    w->shift->force->done += weights;
    return !w->shift->stopping || fail(&w->error, WASTE_CANCELLED, "cancelled");
}
