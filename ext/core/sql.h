// Running our own SQL. Failure is sticky: after one of these fails, the rest do nothing and accept
// NULL for a query, so a run of them needs one check at its end.
//
// Write our tables as `waste.waste_models`. That becomes `main.waste_models` unless a database is
// attached under the name `waste`.
#pragma once

#include "core/call.h"

static inline bool sql_ok(const call *c) {
    return c->code == SQLITE_OK;
}

// Records `code` with the message that `db` has for it, unless it is SQLITE_OK. `db` may be NULL.
bool sql_check(call *c, sqlite3 *db, int code);

// "waste" or "main".
const char *sql_home(const call *c);

// The caller finalizes what these give.
sqlite3_stmt *sql_prepare(call *c, const char *sql);
sqlite3_stmt *sql_prepare_on(call *c, sqlite3 *db, const char *sql);
sqlite3_stmt *sql_query(call *c, const char *sql, cells parameters);

// Starts the query afresh.
bool sql_bind(call *c, sqlite3_stmt *query, cells parameters);
// False after the last row, and on failure.
bool sql_step(call *c, sqlite3_stmt *query);
cell sql_cell(call *c, sqlite3_stmt *query, int column);
// Fills `row` with `count` columns, starting from `first`.
bool sql_cells(call *c, sqlite3_stmt *query, int first, int count, cell *row);
// Never NULL: a NULL reads as "".
const char *sql_string(call *c, sqlite3_stmt *query, int column);

// These run to the end, ignoring any rows.
bool sql_execute(call *c, sqlite3_stmt *query, cells parameters);
bool sql_run(call *c, const char *sql, cells parameters);
bool sql_script(call *c, const char *sql);

// The first column of the first row, or 0.
int64_t sql_integer(call *c, const char *sql, cells parameters);
