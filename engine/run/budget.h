// Shares the process's budget among its models. Everything here needs the process lock.
//
// What the models hold never adds up to more than the budget. An idle model's memory is anyone's
// to take back. An active one has a claim, its load plan and a reserve for one whole sequence; its
// scheduler looks at the budget again before each step, and gives up what others are due.
#pragma once

#include "run/model.h"

// Counting the expert cache at its limit.
int64_t budget_held(const waste_model *model);

typedef enum {
    CLAIM_GRANTED,  // the model has a plan and an allowance, and may need loading
    CLAIM_LATER,    // shed what is beyond the allowance, and wait for `memory_moved`
    CLAIM_REFUSED,
} claim_status;

claim_status budget_claim(waste_model *model, waste_error *error);
// Whether its experts do not all fit in memory, so that each large step sweeps the disk.
bool budget_streams(const waste_model *model);
// Shrinks the expert cache so that blocks can grow by this much within the allowance.
void budget_make_way(waste_model *model, int64_t bytes);
// Gives the expert cache all that the step leaves. With `crowded`, jobs are waiting for blocks.
void budget_fill_cache(waste_model *model, bool crowded);
// Gives up the claim, for a model that has no work.
void budget_withdraw(waste_model *model);

// Frees memory on behalf of a caller, waiting for steps under way to end if it must.
bool budget_make_room(const waste_model *model, int64_t bytes);
