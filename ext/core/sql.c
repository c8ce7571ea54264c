#include "core/sql.h"

#include <string.h>

bool sql_check(call *c, sqlite3 *db, int code) {
    if (code == SQLITE_OK || !sql_ok(c)) return sql_ok(c);
    bool described = db && sqlite3_errcode(db) % 256 == code % 256;
    c->code = described ? sqlite3_extended_errcode(db) : code;
    return fail(&c->error, WASTE_IO, "%s%s", db && db != c->db ? "temporary storage: " : "",
                described ? sqlite3_errmsg(db) : sqlite3_errstr(code));
}

const char *sql_home(const call *c) {
    return sqlite3_txn_state(c->db, "waste") >= 0 ? "waste" : "main";
}

static bool place_tables(call *c, const char *sql, buffer *placed) {
    for (const char *table; (table = strstr(sql, "waste.waste_")); sql = table + strlen("waste")) {
        buffer_append(placed, sql, (size_t)(table - sql));
        buffer_append_text(placed, sql_home(c));
    }
    buffer_append_text(placed, sql);
    return sql_check(c, NULL, placed->failed ? SQLITE_NOMEM : SQLITE_OK);
}

sqlite3_stmt *sql_prepare_on(call *c, sqlite3 *db, const char *sql) {
    sqlite3_stmt *query = NULL;
    if (sql_ok(c)) sql_check(c, db, sqlite3_prepare_v2(db, sql, -1, &query, NULL));
    return query;
}

sqlite3_stmt *sql_prepare(call *c, const char *sql) {
    buffer placed = {0};
    sqlite3_stmt *query =
        place_tables(c, sql, &placed) ? sql_prepare_on(c, c->db, placed.data) : NULL;
    buffer_free(&placed);
    return query;
}

sqlite3_stmt *sql_query(call *c, const char *sql, cells parameters) {
    sqlite3_stmt *query = sql_prepare(c, sql);
    sql_bind(c, query, parameters);
    return query;
}

bool sql_bind(call *c, sqlite3_stmt *query, cells parameters) {
    sqlite3_reset(query);
    for (int i = 0; i < parameters.count && sql_ok(c); i++)
        sql_check(c, NULL, cell_bind(query, i + 1, parameters.items[i]));
    return sql_ok(c);
}

bool sql_step(call *c, sqlite3_stmt *query) {
    if (!sql_ok(c)) return false;
    int code = sqlite3_step(query);
    if (code == SQLITE_ROW) return true;
    if (code != SQLITE_DONE) sql_check(c, sqlite3_db_handle(query), code);
    sqlite3_reset(query);
    return false;
}

// The value is safe to read: the host's mutex is held throughout a call, and a spool has none.
cell sql_cell(call *c, sqlite3_stmt *query, int column) {
    cell value;
    if (cell_read(sqlite3_column_value(query, column), &value)) return value;
    sql_check(c, NULL, SQLITE_NOMEM);
    return NULL_CELL;
}

bool sql_cells(call *c, sqlite3_stmt *query, int first, int count, cell *row) {
    for (int i = 0; i < count; i++) row[i] = sql_cell(c, query, first + i);
    return sql_ok(c);
}

const char *sql_string(call *c, sqlite3_stmt *query, int column) {
    if (sqlite3_column_type(query, column) == SQLITE_NULL) return "";
    const char *text = (const char *)sqlite3_column_text(query, column);
    if (!text) sql_check(c, NULL, SQLITE_NOMEM);
    return text ? text : "";
}

bool sql_execute(call *c, sqlite3_stmt *query, cells parameters) {
    sql_bind(c, query, parameters);
    while (sql_step(c, query)) continue;
    return sql_ok(c);
}

bool sql_run(call *c, const char *sql, cells parameters) {
    sqlite3_stmt *query = sql_prepare(c, sql);
    sql_execute(c, query, parameters);
    sqlite3_finalize(query);
    return sql_ok(c);
}

bool sql_script(call *c, const char *sql) {
    buffer placed = {0};
    if (place_tables(c, sql, &placed))
        sql_check(c, c->db, sqlite3_exec(c->db, placed.data, NULL, NULL, NULL));
    buffer_free(&placed);
    return sql_ok(c);
}

int64_t sql_integer(call *c, const char *sql, cells parameters) {
    sqlite3_stmt *query = sql_query(c, sql, parameters);
    int64_t value = sql_step(c, query) ? sqlite3_column_int64(query, 0) : 0;
    sqlite3_finalize(query);
    return value;
}
