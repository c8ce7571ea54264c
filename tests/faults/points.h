// The places at which a call can be made to fail: found in one run, then failed one in each run.
#pragma once

#include <stddef.h>

#include "intercept.h"

// Counted for each site apart, so that it names the same call however the threads interleave.
typedef struct {
    fault_kind kind;
    const void *site;
    int visit;
} point;

fault_judge points_judge;

// Notes calls until points_found(). Unless `every_call`, of the calls that come by the same stack
// of our functions it keeps only the 1st, 16th and 256th, counting through earlier surveys.
void points_survey(bool every_call);
const point *points_found(size_t *count);

// If `lasting`, every later call of its kind fails too, as when the disk is full.
void point_arm(point target, bool lasting);
// Says whether the point was reached.
bool point_disarm(void);
