// A task's latest jobs, finished or not, so that equal prompts are computed once. It ends with
// its task, and so never stands in for work that a later statement asks for. Needs the lock.
#pragma once

#include "run/model.h"

enum { MEMO_JOBS = 2048 };

// A ring, oldest first. Start from {0}.
typedef struct {
    uint64_t digests[MEMO_JOBS];
    job *jobs[MEMO_JOBS];
    size_t first, count;
    int64_t bytes;
} memo;

// A job that has given or will give the same answer, or NULL.
job *memo_find(const memo *m, const job *wanted);
void memo_add(memo *m, job *added);
void memo_clear(memo *m);
