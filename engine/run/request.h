// A caller's handle on a job.
#pragma once

#include "run/job.h"

struct waste_request {
    waste_task *task;
    job *own;     // made from its input
    job *source;  // of its answer, once submitted: its own job, or an equal one
    size_t streamed[2];
    waste_result result;
    char piece[1024];
};
