// One call from SQLite into the extension: its arguments, and how it failed.
// Whatever takes a call and returns false or NULL has left the reason in it.
#pragma once

#include "core/cell.h"

typedef struct connection connection;
typedef struct statement statement;

typedef struct {
    sqlite3 *db;
    connection *connection;
    statement *statement;  // what is kept until the calling statement ends
    cells arguments;
    sqlite3_context *context;  // of a scalar function

    waste_error error;
    int code;  // SQLite's extended code, when the failure was SQLite's

    sqlite3_stmt *probe;  // stepped to notice an interrupt
    double probed_at;
    int64_t last_rowid;
} call;

// Fails, without running anything, if calls nest too deeply or a stored schema may be the caller.
// Pair with call_end() either way.
bool call_begin(call *c, connection *owner, statement *kept, cells arguments);
// Returns SQLite's code. Unless `ok`, `*message` is "<name>: <reason>", from sqlite3_malloc().
int call_end(call *c, bool ok, const char *name, char **message);

// Fails once the host has interrupted the statement. Cheap enough for any loop.
bool call_continue(call *c);
// Forgets a failure, in order to go on after it.
void call_recover(call *c);

// NULL when the caller left it out.
cell call_argument(const call *c, int index);
// The arguments from `first` on.
cells call_arguments_from(const call *c, int first);
// An argument that must be text without NULs, such as a name or a path. `what` is for the message.
const char *call_string(call *c, int index, const char *what);
