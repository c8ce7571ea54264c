// The columns of waste_sessions, and how each is read.
#pragma once

#include "core/call.h"

// Those from COLUMN_PARENT on cannot be updated, and those after it cannot be inserted either.
typedef enum {
    COLUMN_NAME,
    COLUMN_MODEL,
    COLUMN_SYSTEM,
    COLUMN_OPTIONS,
    COLUMN_PARENT,
    COLUMN_TURNS,
    COLUMN_TOKENS,
    COLUMN_STATE_BYTES,
    COLUMN_RESIDENT,
    COLUMN_CREATED_AT,
    COLUMN_UPDATED_AT,
    SESSION_COLUMNS
} session_column;

const char *column_name(session_column column);
const char *column_type(session_column column);

// Has a query for each column that has been asked for, so that the others cost nothing.
// Start from {0}.
typedef struct {
    sqlite3_stmt *queries[SESSION_COLUMNS];
} column_reader;

// The value lasts until the same column is read again.
bool column_read(call *c, column_reader *reader, int64_t id, session_column column, cell *value);
void column_reader_clear(column_reader *reader);
