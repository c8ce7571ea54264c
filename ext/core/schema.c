#include "core/schema.h"

#include "base/numbers.h"
#include "core/sql.h"

static const char *const MIGRATIONS[] = {
#include "migrations.inc"
};

enum { LATEST_VERSION = COUNT_OF(MIGRATIONS) };

bool schema_version(call *c, int *version) {
    *version = 0;
    const char *exists = *sql_home(c) == 'w'
                             ? "SELECT 1 FROM waste.sqlite_schema WHERE name = 'waste_schema'"
                             : "SELECT 1 FROM main.sqlite_schema WHERE name = 'waste_schema'";
    if (!sql_integer(c, exists, NO_CELLS)) return sql_ok(c);
    int64_t stored = sql_integer(c, "SELECT version FROM waste.waste_schema", NO_CELLS);
    if (!sql_ok(c)) return false;
    if (stored < 0) return fail(&c->error, WASTE_DAMAGED, "waste_schema holds a negative version");
    if (stored > LATEST_VERSION)
        return fail(&c->error, WASTE_UNSUPPORTED,
                    "this database's tables are from a newer waste (schema version %lld; waste %s "
                    "knows up to %d): upgrade the extension",
                    (long long)stored, WASTE_VERSION, LATEST_VERSION);
    *version = (int)stored;
    return true;
}

// sqlite3_get_autocommit() does not tell: it is true under an UPDATE outside a transaction.
bool schema_under_writer(const call *c) {
    for (sqlite3_stmt *s = sqlite3_next_stmt(c->db, NULL); s; s = sqlite3_next_stmt(c->db, s))
        if (sqlite3_stmt_busy(s) && !sqlite3_stmt_readonly(s)) return true;
    return false;
}

// The first statement of a transaction must write, or SQLite will not wait for the lock.
// BEGIN IMMEDIATE would lock every attached database, not only ours.
static bool take_write_lock(call *c, int version) {
    if (version > 0) return sql_script(c, "DELETE FROM waste.waste_schema WHERE 0");
    return sql_script(c, "CREATE TABLE IF NOT EXISTS waste.waste_schema(version INTEGER NOT NULL)");
}

static bool migrate(call *c) {
    int version;
    if (!schema_version(c, &version)) return false;
    if (version == LATEST_VERSION) return true;
    while (version < LATEST_VERSION) sql_script(c, MIGRATIONS[version++]);
    sql_script(c, "DELETE FROM waste.waste_schema");
    return sql_run(c, "INSERT INTO waste.waste_schema VALUES (?)", CELLS(cell_integer(version)));
}

// After an interrupt, or once SQLite has run out of memory, nothing can be prepared and even
// ROLLBACK fails. But SQLite rolls back by itself when a statement that writes fails that way, and
// `escape` is one, prepared beforehand.
static void roll_back(call *c, bool outermost, sqlite3_stmt *escape) {
    if (sqlite3_get_autocommit(c->db)) return;
    const char *undo = outermost ? "ROLLBACK" : "ROLLBACK TO waste_write; RELEASE waste_write";
    int code = sqlite3_exec(c->db, undo, NULL, NULL, NULL);
    if (code == SQLITE_INTERRUPT || code == SQLITE_NOMEM) sqlite3_step(escape);
}

bool schema_write(call *c, bool (*write)(call *c, void *context), void *context) {
    if (schema_under_writer(c))
        return fail(&c->error, WASTE_INVALID,
                    "cannot run inside an INSERT, UPDATE or DELETE; call it from a plain SELECT");
    int version;
    if (!schema_version(c, &version)) return false;
    bool outermost = sqlite3_get_autocommit(c->db);
    sqlite3_stmt *escape = sql_prepare(c, "BEGIN IMMEDIATE");
    bool begun = sql_script(c, "SAVEPOINT waste_write");
    bool ok = begun && take_write_lock(c, version) && migrate(c) && write(c, context) &&
              sql_script(c, "RELEASE waste_write");
    if (!ok && (begun || outermost)) roll_back(c, outermost, escape);
    sqlite3_finalize(escape);
    return ok;
}

bool schema_write_anywhere(call *c, bool (*write)(call *c, void *context), void *context) {
    if (!schema_under_writer(c)) return schema_write(c, write, context);
    int version;
    return schema_version(c, &version) && take_write_lock(c, version) && migrate(c) &&
           write(c, context);
}
