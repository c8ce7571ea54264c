#include "core/call.h"

#include <string.h>

#include "core/connection.h"
#include "core/guard.h"
#include "core/sql.h"
#include "core/statement.h"
#include "os/thread.h"
#include "waste_sqlite.h"

// A query given to waste_map can call waste_map, and could go on until the stack ran out.
enum { MAX_DEPTH = 16 };

static const double PROBE_SECONDS = 0.005;

bool call_begin(call *c, connection *owner, statement *kept, cells arguments) {
    *c = (call){.db = owner->db,
                .connection = owner,
                .statement = kept,
                .arguments = arguments,
                .probed_at = clock_seconds(),
                .last_rowid = sqlite3_last_insert_rowid(owner->db)};
    if (++owner->depth > MAX_DEPTH)
        return fail(&c->error, WASTE_INVALID, "calls are nested more than %d deep", MAX_DEPTH);
    if (!kept) return fail_memory(&c->error);
    kept->trusted = kept->trusted || guard_check(c);
    return kept->trusted;
}

static int result_code(const call *c) {
    if (c->code != SQLITE_OK) return c->code;
    // Not SQLITE_NOMEM for the budget: hosts drop the message that goes with that code.
    return c->error.status == WASTE_CANCELLED ? SQLITE_INTERRUPT
                                              : WASTE_SQLITE_CODE(c->error.status);
}

int call_end(call *c, bool ok, const char *name, char **message) {
    sqlite3_finalize(c->probe);
    sqlite3_set_last_insert_rowid(c->db, c->last_rowid);
    c->connection->depth--;
    if (ok) return SQLITE_OK;
    int code = result_code(c);
    // Hosts such as Datasette know an interrupt by SQLite's exact words.
    *message = code == SQLITE_INTERRUPT ? sqlite3_mprintf("%s", sqlite3_errstr(code))
                                        : sqlite3_mprintf("%s: %s", name, c->error.message);
    return code;
}

// sqlite3_is_interrupted() needs 3.41, and would not run the host's progress handler.
bool call_continue(call *c) {
    double now = clock_seconds();
    if (now - c->probed_at < PROBE_SECONDS) return sql_ok(c);
    c->probed_at = now;
    if (!c->probe) c->probe = sql_prepare(c, "SELECT 1");
    return sql_execute(c, c->probe, NO_CELLS);
}

void call_recover(call *c) {
    c->code = SQLITE_OK;
    c->error.status = WASTE_OK;
}

cell call_argument(const call *c, int index) {
    return index < c->arguments.count ? c->arguments.items[index] : NULL_CELL;
}

cells call_arguments_from(const call *c, int first) {
    if (first >= c->arguments.count) return NO_CELLS;
    return (cells){c->arguments.items + first, c->arguments.count - first};
}

const char *call_string(call *c, int index, const char *what) {
    cell value = call_argument(c, index);
    bool is_text = value.type != CELL_NULL && value.type != CELL_BLOB;
    if (is_text && value.bytes.size && !memchr(value.bytes.data, 0, value.bytes.size))
        return value.bytes.data;
    error_set(&c->error, WASTE_INVALID, "%s must be text that is not empty and has no NUL", what);
    return NULL;
}
