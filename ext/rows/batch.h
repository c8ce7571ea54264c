// Keeps a model busy with a spool's inputs, and puts their answers back in it.
#pragma once

#include "rows/delegate.h"

typedef struct {
    task task;
    spool *rows;
    delegate *delegate;  // when set, it does the work of the model
    buffer flights;      // the requests that are submitted and not yet answered, oldest first
    int64_t next_input;
    int64_t started;
    int64_t allowance;  // no more inputs than this are started
    bool exhausted;     // none is left waiting
} batch;

// Starts as many inputs as there is room for, waits briefly, and stores what has finished. A row's
// own fault becomes its answer; any other fails the call.
bool batch_advance(call *c, batch *b);
int64_t batch_answered(const batch *b);
bool batch_is_finished(const batch *b);

// Cancels what is running, and closes the task, the delegate and the spool. Accepts {0}.
void batch_close(batch *b);
