#include "cli/core/database.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/core/interrupt.h"
#include "cli/core/terminal.h"

enum { BUSY_MILLISECONDS = 20, BUSY_TRIES = 3000 };

value value_string(const char *text) {
    return (value){VALUE_TEXT, .bytes = {text, text ? strlen(text) : 0}};
}

value value_text(const buffer *text) {
    return (value){VALUE_TEXT, .bytes = {text->size ? text->data : "", text->size}};
}

value value_blob(const buffer *bytes) {
    return (value){VALUE_BLOB, .bytes = value_text(bytes).bytes};
}

value value_integer(int64_t integer) {
    return (value){VALUE_INTEGER, .integer = integer};
}

value value_json(const json_t *json) {
    return (value){VALUE_JSON, .json = json};
}

bool database_ok(const database *db) {
    return db->error->status == WASTE_OK;
}

static waste_status status_of(int code) {
    if (code == SQLITE_INTERRUPT || interrupt_seen()) return WASTE_CANCELLED;
    for (waste_status status = WASTE_INVALID; status < WASTE_CANCELLED; status++)
        if (code == WASTE_SQLITE_CODE(status)) return status;
    return WASTE_IO;
}

static bool check(database *db, int code) {
    if (code == SQLITE_OK || code == SQLITE_DONE) return true;
    // Users of the command did not call the function whose name starts the message.
    const char *message = sqlite3_errmsg(db->handle), *colon = strstr(message, ": ");
    if (colon && strncmp(message, "waste_", strlen("waste_")) == 0) message = colon + 2;
    return fail(db->error, status_of(sqlite3_extended_errcode(db->handle)), "%s", message);
}

// sqlite3_busy_timeout() would sleep through Ctrl-C.
static int wait_for_lock(void *unused, int tries) {
    (void)unused;
    return tries < BUSY_TRIES && !interrupt_seen() && sqlite3_sleep(BUSY_MILLISECONDS) >= 0;
}

static void format_size(sqlite3_context *context, int count, sqlite3_value **arguments) {
    (void)count;
    sqlite3_result_text(context, size_label(sqlite3_value_double(arguments[0])).text, -1,
                        SQLITE_TRANSIENT);
}

bool database_open(database *db, const char *path, int flags, waste_error *error) {
    db->error = error;
    if (!check(db, sqlite3_open_v2(path, &db->handle, flags, NULL)))
        return fail_within(error, "%s", path);
    sqlite3_busy_handler(db->handle, wait_for_lock, NULL);
    // A misspelled column must be an error, not a string.
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    return check(db, sqlite3_create_function(db->handle, "format_size", 1,
                                             SQLITE_UTF8 | SQLITE_DIRECTONLY, NULL, format_size,
                                             NULL, NULL)) &&
           (database_run(db, "SELECT 1 FROM sqlite_schema LIMIT 1", NO_VALUES) ||
            fail_within(error, "%s", path));
}

void database_close(database *db) {
    sqlite3_close(db->handle);
    db->handle = NULL;
}

static bool bind(database *db, sqlite3_stmt *statement, int index, value v) {
    if (v.type == VALUE_INTEGER) return check(db, sqlite3_bind_int64(statement, index, v.integer));
    if (v.type == VALUE_BLOB)
        return check(db, sqlite3_bind_blob64(statement, index, v.bytes.data, v.bytes.size,
                                             SQLITE_TRANSIENT));
    if (v.type == VALUE_TEXT)
        return check(db, sqlite3_bind_text64(statement, index, v.bytes.data, v.bytes.size,
                                             SQLITE_TRANSIENT, SQLITE_UTF8));
    char *text = json_finish(json_incref((json_t *)v.json), db->error);
    return text && check(db, sqlite3_bind_text(statement, index, text, -1, free));
}

sqlite3_stmt *database_query(database *db, const char *sql, values arguments) {
    sqlite3_stmt *statement = NULL;
    bool ok =
        database_ok(db) && check(db, sqlite3_prepare_v2(db->handle, sql, -1, &statement, NULL));
    for (size_t i = 0; ok && i < arguments.count; i++)
        ok = bind(db, statement, (int)i + 1, arguments.items[i]);
    if (ok) return statement;
    sqlite3_finalize(statement);
    return NULL;
}

sqlite3_stmt *database_query_built(database *db, buffer *sql, values arguments) {
    if (sql->failed) (void)fail_memory(db->error);
    sqlite3_stmt *statement = database_query(db, sql->data, arguments);
    buffer_free(sql);
    return statement;
}

bool database_step(database *db, sqlite3_stmt *statement) {
    // SQLite forgets an interrupt that comes between two statements.
    if (!statement || !database_ok(db) || !interrupt_check(db->error)) return false;
    int code = sqlite3_step(statement);
    if (code != SQLITE_ROW) check(db, code);
    return code == SQLITE_ROW;
}

bool database_finish(database *db, sqlite3_stmt *statement) {
    while (database_step(db, statement)) continue;
    sqlite3_finalize(statement);
    return database_ok(db);
}

bool database_run(database *db, const char *sql, values arguments) {
    return database_finish(db, database_query(db, sql, arguments));
}

bool database_print_rows(database *db, sqlite3_stmt *rows) {
    while (database_step(db, rows)) {
        progress_clear();
        terminal_write(stdout, column_bytes(rows, 0));
        putchar('\n');
    }
    sqlite3_finalize(rows);
    return database_ok(db);
}

bool database_print(database *db, const char *sql, values arguments) {
    return database_print_rows(db, database_query(db, sql, arguments));
}

char *database_text(database *db, const char *sql, values arguments) {
    sqlite3_stmt *row = database_query(db, sql, arguments);
    char *text = NULL;
    if (database_step(db, row) && sqlite3_column_type(row, 0) != SQLITE_NULL &&
        !(text = strdup(column_string(row, 0))))
        (void)fail_memory(db->error);
    sqlite3_finalize(row);
    return text;
}

int64_t database_integer(database *db, const char *sql, values arguments) {
    sqlite3_stmt *row = database_query(db, sql, arguments);
    int64_t integer = database_step(db, row) ? sqlite3_column_int64(row, 0) : 0;
    sqlite3_finalize(row);
    return integer;
}

const char *column_string(sqlite3_stmt *row, int column) {
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? text : "";
}

waste_bytes column_bytes(sqlite3_stmt *row, int column) {
    const unsigned char *text = sqlite3_column_text(row, column);
    if (!text) return (waste_bytes){"", 0};
    return (waste_bytes){text, (size_t)sqlite3_column_bytes(row, column)};
}

void append_identifier(buffer *sql, const char *name) {
    char *quoted = sqlite3_mprintf("\"%w\"", name);
    sql->failed |= !quoted;
    if (quoted) buffer_append_text(sql, quoted);
    sqlite3_free(quoted);
}
