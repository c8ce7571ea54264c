// Decides where prompts share work. Everything here needs the lock.
//
// A job starts from the longest state that the prefix cache has for it. If prompts queued behind
// it or recently finished share more than that, it takes the lead: it saves its state where they
// part, and those in the queue wait for it.
#pragma once

#include "run/job.h"

// Call before adding a job to a step. False means that it should wait for a leader in that step.
bool sharing_prepare(job *j);
// The next position at which a step must end for the job's fixed state to be saved, or 0.
size_t sharing_next_stop(const job *j);
// Saves what is wanted of the positions that a step has just added to `start`.
void sharing_save(job *j, size_t start);
