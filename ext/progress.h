// The conversions and verifications that are running in this process, as waste_progress lists them.
#pragma once

#include "core/call.h"

typedef struct operation {
    struct operation *next;
    call *caller;
    const char *name, *path;
    double started;
    waste_error stopped_by;  // which the engine can only report as "cancelled"
    waste_progress progress;
} operation;

// Lists the operation until operation_end(). The observer cancels it when the host interrupts.
waste_observer operation_begin(operation *op, call *c, const char *name, const char *path);
void operation_end(operation *op);
