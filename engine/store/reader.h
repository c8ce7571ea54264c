// Threads that read while others compute. One thread submits and collects.
#pragma once

#include <stdatomic.h>

#include "base/error.h"

typedef enum { READ_IDLE, READ_QUEUED, READ_RUNNING, READ_DONE, READ_FAILED } read_state;

// The first member of whatever describes a read.
typedef struct read_job {
    bool (*run)(struct read_job *job, waste_error *error);
    _Atomic read_state state;
    struct read_job *next;
} read_job;

typedef struct reader reader;

reader *reader_new(waste_error *error);
// Drops what is queued and waits for what is running.
void reader_free(reader *r);

// Jobs start in the order given, but urgent ones before the rest.
void reader_submit(reader *r, read_job *job, bool urgent);
// Takes back a job that has not started. False if it has.
bool reader_withdraw(reader *r, read_job *job);

static inline bool read_is_over(const read_job *job) {
    return job->state == READ_DONE || job->state == READ_FAILED;
}

// A count of the jobs that are over, and a wait for it to pass an earlier reading.
uint64_t reader_progress(reader *r);
void reader_await_progress(reader *r, uint64_t seen);
void reader_await(reader *r, read_job *job);

// Waits for the job. One that failed is run again here, which also gives its error.
bool reader_collect(reader *r, read_job *job, waste_error *error);
