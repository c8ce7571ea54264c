// INSERT, UPDATE and DELETE on waste_sessions. Each checks everything before it writes anything.
#pragma once

#include "sessions/columns.h"

// The call's arguments are the new values of the columns.
typedef struct {
    int64_t id;                       // an INSERT sets it
    bool unchanged[SESSION_COLUMNS];  // an UPDATE leaves these as they are
    bool replaces;                    // OR REPLACE; SQLite sees to the other conflict clauses
} change;

// These take a change, and run within schema_write_anywhere().
bool change_insert(call *c, void *context);
bool change_update(call *c, void *context);
bool change_delete(call *c, void *context);
