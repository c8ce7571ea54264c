#include "store/reader.h"

#include <stdlib.h>

#include "os/thread.h"

// Enough large reads at once to fill a fast disk. More would only delay the most urgent.
enum { READER_THREADS = 4 };

typedef struct {
    read_job *first, **end;
} job_queue;

struct reader {
    pthread_mutex_t lock;
    pthread_cond_t submitted, progressed;
    job_queue urgent, later;
    _Atomic uint64_t progress;
    bool stopping;
    int started;
    pthread_t threads[READER_THREADS];
};

static bool unlink_job(job_queue *queue, const read_job *job) {
    for (read_job **link = &queue->first; *link; link = &(*link)->next)
        if (*link == job) {
            *link = job->next;
            if (!*link) queue->end = link;
            return true;
        }
    return false;
}

static void *serve(void *argument) {
    reader *r = argument;
    pthread_mutex_lock(&r->lock);
    while (!r->stopping) {
        job_queue *queue = r->urgent.first ? &r->urgent : &r->later;
        read_job *job = queue->first;
        if (!job) {
            pthread_cond_wait(&r->submitted, &r->lock);
            continue;
        }
        unlink_job(queue, job);
        job->state = READ_RUNNING;
        pthread_mutex_unlock(&r->lock);
        waste_error unreported;
        bool succeeded = job->run(job, &unreported);
        pthread_mutex_lock(&r->lock);
        job->state = succeeded ? READ_DONE : READ_FAILED;
        r->progress++;
        pthread_cond_signal(&r->progressed);
    }
    pthread_mutex_unlock(&r->lock);
    return NULL;
}

reader *reader_new(waste_error *error) {
    reader *r = calloc(1, sizeof *r);
    if (!r) return (void)fail_memory(error), NULL;
    pthread_mutex_init(&r->lock, NULL);
    pthread_cond_init(&r->submitted, NULL);
    pthread_cond_init(&r->progressed, NULL);
    r->urgent.end = &r->urgent.first;
    r->later.end = &r->later.first;
    for (; r->started < READER_THREADS; r->started++)
        if (!thread_start(&r->threads[r->started], THREAD_IO, serve, r, error)) {
            reader_free(r);
            return NULL;
        }
    return r;
}

void reader_free(reader *r) {
    if (!r) return;
    pthread_mutex_lock(&r->lock);
    r->stopping = true;
    pthread_cond_broadcast(&r->submitted);
    pthread_mutex_unlock(&r->lock);
    for (int i = 0; i < r->started; i++) pthread_join(r->threads[i], NULL);
    pthread_cond_destroy(&r->submitted);
    pthread_cond_destroy(&r->progressed);
    pthread_mutex_destroy(&r->lock);
    free(r);
}

void reader_submit(reader *r, read_job *job, bool urgent) {
    job_queue *queue = urgent ? &r->urgent : &r->later;
    pthread_mutex_lock(&r->lock);
    job->state = READ_QUEUED;
    job->next = NULL;
    *queue->end = job;
    queue->end = &job->next;
    pthread_mutex_unlock(&r->lock);
    pthread_cond_signal(&r->submitted);
}

bool reader_withdraw(reader *r, read_job *job) {
    if (job->state != READ_QUEUED) return false;
    pthread_mutex_lock(&r->lock);
    bool found = unlink_job(&r->later, job) || unlink_job(&r->urgent, job);
    if (found) job->state = READ_IDLE;
    pthread_mutex_unlock(&r->lock);
    return found;
}

uint64_t reader_progress(reader *r) {
    return r->progress;
}

void reader_await_progress(reader *r, uint64_t seen) {
    pthread_mutex_lock(&r->lock);
    while (r->progress == seen) pthread_cond_wait(&r->progressed, &r->lock);
    pthread_mutex_unlock(&r->lock);
}

void reader_await(reader *r, read_job *job) {
    for (uint64_t seen = r->progress; job->state != READ_IDLE && !read_is_over(job);
         seen = r->progress)
        reader_await_progress(r, seen);
}

bool reader_collect(reader *r, read_job *job, waste_error *error) {
    reader_await(r, job);
    if (job->state != READ_DONE && job->run(job, error)) job->state = READ_DONE;
    return job->state == READ_DONE;
}
