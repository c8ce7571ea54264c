// waste_sessions: the virtual table's side of SQLite's interface. A rowid is a session's id.
#include <stdlib.h>

#include "core/connection.h"
#include "core/schema.h"
#include "core/sql.h"
#include "core/statement.h"
#include "core/table.h"
#include "registry.h"
#include "sessions/change.h"
#include "sessions/session.h"

typedef struct {
    sqlite3_vtab base;
    connection *owner;
} sessions_table;

typedef struct {
    sqlite3_vtab_cursor base;
    statement kept;
    sqlite3_stmt *ids;
    column_reader reader;
    int64_t id;
    bool ended;
} sessions_cursor;

static bool begin(call *c, sqlite3_vtab *base, statement *kept, cells arguments) {
    return call_begin(c, ((sessions_table *)base)->owner, kept, arguments);
}

static int end(call *c, sqlite3_vtab *base, bool ok) {
    sqlite3_free(base->zErrMsg);
    base->zErrMsg = NULL;
    return call_end(c, ok, "waste_sessions", &base->zErrMsg);
}

static int sessions_connect(sqlite3 *db, void *owner, int argc, const char *const *argv,
                            sqlite3_vtab **result, char **message) {
    (void)argc, (void)argv;
    buffer sql = {0};
    for (session_column column = 0; column < SESSION_COLUMNS; column++)
        buffer_format(&sql, "%s%s %s", column ? ", " : "CREATE TABLE x(", column_name(column),
                      column_type(column));
    buffer_append_text(&sql, ")");
    int code = table_declare(db, &sql, message);
    if (code != SQLITE_OK) return code;
    sqlite3_vtab_config(db, SQLITE_VTAB_CONSTRAINT_SUPPORT, 1);
    sessions_table *self = malloc(sizeof *self);
    if (!self) return SQLITE_NOMEM;
    *self = (sessions_table){.owner = owner};
    *result = &self->base;
    return SQLITE_OK;
}

static int sessions_disconnect(sqlite3_vtab *base) {
    free(base);
    return SQLITE_OK;
}

// ---- Reading ----

enum { EVERY_ROW, BY_NAME };

static int sessions_best_index(sqlite3_vtab *base, sqlite3_index_info *info) {
    (void)base;
    for (int i = 0; i < info->nConstraint && info->idxNum == EVERY_ROW; i++) {
        const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
        if (!constraint->usable || constraint->iColumn != COLUMN_NAME ||
            constraint->op != SQLITE_INDEX_CONSTRAINT_EQ ||
            sqlite3_stricmp(sqlite3_vtab_collation(info, i), "BINARY") != 0)
            continue;
        info->aConstraintUsage[i].argvIndex = 1;
        info->idxNum = BY_NAME;
        info->idxStr = "name";
    }
    info->estimatedRows = info->idxNum == BY_NAME ? 1 : 10000;
    info->estimatedCost = 10.0 * (double)info->estimatedRows;
    return SQLITE_OK;
}

static int sessions_open(sqlite3_vtab *base, sqlite3_vtab_cursor **result) {
    (void)base;
    sessions_cursor *scan = calloc(1, sizeof *scan);
    if (!scan) return SQLITE_NOMEM;
    *result = &scan->base;
    return SQLITE_OK;
}

static int sessions_close(sqlite3_vtab_cursor *base) {
    sessions_cursor *scan = (sessions_cursor *)base;
    sqlite3_finalize(scan->ids);
    column_reader_clear(&scan->reader);
    statement_clear(&scan->kept);
    free(scan);
    return SQLITE_OK;
}

static bool step(call *c, sessions_cursor *scan) {
    scan->ended = !scan->ids || !sql_step(c, scan->ids);
    if (!scan->ended) scan->id = sqlite3_column_int64(scan->ids, 0);
    return sql_ok(c);
}

// A scan stops at the last session that there was, or one that chats as it goes might never end.
static bool start(call *c, sessions_cursor *scan, sqlite3_value *name) {
#define SELECT_IDS "SELECT id FROM waste.waste_session_settings WHERE "
    sqlite3_finalize(scan->ids);
    scan->ids = NULL;
    bool has_tables;
    if (!sessions_have_tables(c, &has_tables)) return false;
    if (!has_tables) return true;
    scan->ids =
        sql_prepare(c, name ? SELECT_IDS "name = ?"
                            : SELECT_IDS
                           "id <= (SELECT max(id) FROM waste.waste_session_settings) ORDER BY id");
    return scan->ids && (!name || sql_check(c, NULL, sqlite3_bind_value(scan->ids, 1, name)));
}

static int sessions_filter(sqlite3_vtab_cursor *base, int plan, const char *unused, int count,
                           sqlite3_value **values) {
    (void)unused, (void)count;
    sessions_cursor *scan = (sessions_cursor *)base;
    call c;
    bool ok = begin(&c, base->pVtab, &scan->kept, NO_CELLS) &&
              start(&c, scan, plan == BY_NAME ? values[0] : NULL) && step(&c, scan);
    return end(&c, base->pVtab, ok);
}

static int sessions_next(sqlite3_vtab_cursor *base) {
    sessions_cursor *scan = (sessions_cursor *)base;
    call c;
    bool ok = begin(&c, base->pVtab, &scan->kept, NO_CELLS) && step(&c, scan);
    return end(&c, base->pVtab, ok);
}

static int sessions_eof(sqlite3_vtab_cursor *base) {
    return ((sessions_cursor *)base)->ended;
}

static int sessions_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column) {
    if (sqlite3_vtab_nochange(context)) return SQLITE_OK;
    sessions_cursor *scan = (sessions_cursor *)base;
    call c;
    cell value;
    bool ok = begin(&c, base->pVtab, &scan->kept, NO_CELLS) &&
              column_read(&c, &scan->reader, scan->id, (session_column)column, &value);
    if (ok) cell_return(context, value);
    return end(&c, base->pVtab, ok);
}

static int sessions_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid) {
    *rowid = ((sessions_cursor *)base)->id;
    return SQLITE_OK;
}

// ---- Writing ----

// SQLite passes the old rowid, and unless it deletes, the new rowid and then the columns.
enum { OLD_ROWID, NEW_ROWID, FIRST_COLUMN };

static bool apply(call *c, int count, sqlite3_value **values, change *wanted) {
    if (count == 1) return schema_write_anywhere(c, change_delete, wanted);
    bool inserts = sqlite3_value_type(values[OLD_ROWID]) == SQLITE_NULL;
    if (sqlite3_value_int64(values[NEW_ROWID]) != wanted->id)
        return fail(&c->error, WASTE_INVALID, "the rowid cannot be set");
    return schema_write_anywhere(c, inserts ? change_insert : change_update, wanted);
}

static int sessions_update(sqlite3_vtab *base, int count, sqlite3_value **values,
                           sqlite3_int64 *rowid) {
    sqlite3 *db = ((sessions_table *)base)->owner->db;
    change wanted = {.id = sqlite3_value_int64(values[OLD_ROWID]),
                     .replaces = sqlite3_vtab_on_conflict(db) == SQLITE_REPLACE};
    cell row[SESSION_COLUMNS] = {0};
    for (int i = 0; FIRST_COLUMN + i < count; i++) {
        wanted.unchanged[i] = sqlite3_value_nochange(values[FIRST_COLUMN + i]);
        if (!cell_read(values[FIRST_COLUMN + i], &row[i])) return SQLITE_NOMEM;
    }
    statement kept = {0};
    call c;
    bool ok =
        begin(&c, base, &kept, (cells){row, SESSION_COLUMNS}) && apply(&c, count, values, &wanted);
    *rowid = wanted.id;
    int code = end(&c, base, ok);
    statement_clear(&kept);
    return code;
}

// Without xCreate, CREATE VIRTUAL TABLE cannot store one in a database.
const sqlite3_module sessions_module = {
    .xConnect = sessions_connect,
    .xBestIndex = sessions_best_index,
    .xDisconnect = sessions_disconnect,
    .xOpen = sessions_open,
    .xClose = sessions_close,
    .xFilter = sessions_filter,
    .xNext = sessions_next,
    .xEof = sessions_eof,
    .xColumn = sessions_column,
    .xRowid = sessions_rowid,
    .xUpdate = sessions_update,
};
