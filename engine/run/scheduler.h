// The thread that does all of a model's arithmetic. Everything here needs the process lock.
#pragma once

#include "run/job.h"

// Queues the job, starting the thread if there is none. A failure ends the job.
void scheduler_add(job *j);
// For a job that nobody watches any more. Does not wait.
void scheduler_cancel(job *j);
// Joins the thread, and drops the lock meanwhile.
void scheduler_stop(waste_model *model);
