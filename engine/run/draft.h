// Guesses a reply's next tokens from what followed the same words earlier, so that one step can
// confirm several. A guess counts only if it is the very token that sampling picks.
#pragma once

#include "run/job.h"

enum { MOST_DRAFTED = 8 };

// Whether further tokens cost the next step much less than its first do. Needs the lock.
bool draft_pays(const waste_model *model);

// Appends up to `room` guesses to the job's tokens, and gives their number.
int draft_append(job *j, size_t room);
void draft_remove(job *j, int count);
// Makes the job's later guesses bolder or more careful.
void draft_learn(job *j, int drafted, int confirmed);
