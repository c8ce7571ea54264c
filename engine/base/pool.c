#include "base/pool.h"

#include <stdlib.h>

#include "os/thread.h"

// Long enough to bridge the gaps within a step, short enough to leave an idle machine idle.
static const double SPIN_SECONDS = 200e-6;
// So that a core a third as fast as the rest still finishes its first run in time.
enum { SHARES_PER_THREAD = 4 };

typedef struct {
    pool *owner;
    pthread_t thread;
    int cpu;
} worker;

struct pool {
    pthread_mutex_t turn, lock;
    pthread_cond_t work_posted, work_finished;
    pool_task *task;
    void *context;
    int count, threads, started;
    atomic_int unclaimed, unfinished, sleepers;
    atomic_bool stopping, caller_asleep;
    worker workers[];
};

static void wake(pool *p, pthread_cond_t *condition) {
    pthread_mutex_lock(&p->lock);
    pthread_cond_broadcast(condition);
    pthread_mutex_unlock(&p->lock);
}

// A run cannot end while a claim on it is unfinished, so its fields are stable after a claim.
// It waits for tasks rather than for threads: one that the system has set aside delays nothing.
static void run_tasks(pool *p) {
    int left = atomic_load(&p->unclaimed);
    while (left > 0) {
        // Long runs at first let a core stream through memory, and short ones at the end balance.
        int run = 1 + left / (SHARES_PER_THREAD * p->threads);
        if (!atomic_compare_exchange_weak(&p->unclaimed, &left, left - run)) continue;
        for (int i = 0; i < run; i++) p->task(p->context, p->count - left + i);
        if (atomic_fetch_sub(&p->unfinished, run) == run && atomic_load(&p->caller_asleep))
            wake(p, &p->work_finished);
        left = atomic_load(&p->unclaimed);
    }
}

static bool has_work(pool *p) {
    return atomic_load(&p->unclaimed) > 0 || atomic_load(&p->stopping);
}

static bool is_finished(pool *p) {
    return atomic_load(&p->unfinished) == 0;
}

static bool spin_until(pool *p, bool (*ready)(pool *)) {
    if (ready(p)) return true;
    for (double deadline = clock_seconds() + SPIN_SECONDS; clock_seconds() < deadline;)
        for (int i = 0; i < 32; i++) {
            if (ready(p)) return true;
            cpu_relax();
        }
    return false;
}

static void *work(void *argument) {
    worker *self = argument;
    pool *p = self->owner;
    if (self->cpu >= 0) thread_pin(self->cpu);
    while (!atomic_load(&p->stopping)) {
        run_tasks(p);
        if (spin_until(p, has_work)) continue;
        pthread_mutex_lock(&p->lock);
        atomic_fetch_add(&p->sleepers, 1);
        if (!has_work(p)) pthread_cond_wait(&p->work_posted, &p->lock);
        atomic_fetch_sub(&p->sleepers, 1);
        pthread_mutex_unlock(&p->lock);
    }
    return NULL;
}

pool *pool_new(int threads, const int *cpus, waste_error *error) {
    pool *p = calloc(1, sizeof *p + (size_t)threads * sizeof *p->workers);
    if (!p) return (void)fail_memory(error), NULL;
    p->threads = threads;
    pthread_mutex_init(&p->turn, NULL);
    pthread_mutex_init(&p->lock, NULL);
    pthread_cond_init(&p->work_posted, NULL);
    pthread_cond_init(&p->work_finished, NULL);
    for (; p->started < threads - 1; p->started++) {
        worker *next = &p->workers[p->started];
        *next = (worker){.owner = p, .cpu = cpus ? cpus[p->started + 1] : -1};
        if (!thread_start(&next->thread, THREAD_COMPUTE, work, next, error)) {
            pool_free(p);
            return NULL;
        }
    }
    return p;
}

void pool_free(pool *workers) {
    if (!workers) return;
    atomic_store(&workers->stopping, true);
    wake(workers, &workers->work_posted);
    for (int i = 0; i < workers->started; i++) pthread_join(workers->workers[i].thread, NULL);
    pthread_cond_destroy(&workers->work_posted);
    pthread_cond_destroy(&workers->work_finished);
    pthread_mutex_destroy(&workers->lock);
    pthread_mutex_destroy(&workers->turn);
    free(workers);
}

int pool_threads(const pool *workers) {
    return workers->threads;
}

static void await_finish(pool *p) {
    if (spin_until(p, is_finished)) return;
    pthread_mutex_lock(&p->lock);
    atomic_store(&p->caller_asleep, true);
    while (!is_finished(p)) pthread_cond_wait(&p->work_finished, &p->lock);
    atomic_store(&p->caller_asleep, false);
    pthread_mutex_unlock(&p->lock);
}

void pool_run(pool *workers, int count, pool_task *task, void *context) {
    if (count <= 1) {
        if (count == 1) task(context, 0);
        return;
    }
    pthread_mutex_lock(&workers->turn);
    workers->task = task;
    workers->context = context;
    workers->count = count;
    atomic_store(&workers->unfinished, count);
    atomic_store(&workers->unclaimed, count);
    if (atomic_load(&workers->sleepers) > 0) wake(workers, &workers->work_posted);
    run_tasks(workers);
    await_finish(workers);
    pthread_mutex_unlock(&workers->turn);
}
