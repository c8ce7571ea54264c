// A SQLite connection with the extension. Errors are sticky: after one, nothing more runs.
#pragma once

#include "base/buffer.h"
#include "base/json.h"
#include "waste_sqlite.h"

typedef struct {
    sqlite3 *handle;
    waste_error *error;
} database;

// A value to bind, which SQLite copies. Text whose data is NULL is NULL.
typedef struct {
    enum { VALUE_TEXT, VALUE_BLOB, VALUE_INTEGER, VALUE_JSON } type;
    waste_bytes bytes;
    int64_t integer;
    const json_t *json;
} value;

typedef struct {
    const value *items;
    size_t count;
} values;

#define VALUES(...)                                                                                \
    ((values){(value[]){__VA_ARGS__}, sizeof((value[]){__VA_ARGS__}) / sizeof(value)})
#define NO_VALUES ((values){0})

value value_string(const char *text);
value value_text(const buffer *text);
value value_blob(const buffer *bytes);
value value_integer(int64_t integer);
value value_json(const json_t *json);

// The path is never read as a URI, unless the flags have SQLITE_OPEN_URI.
bool database_open(database *db, const char *path, int flags, waste_error *error);
void database_close(database *db);
bool database_ok(const database *db);

// A statement for the caller to finalize, or NULL.
sqlite3_stmt *database_query(database *db, const char *sql, values arguments);
// For SQL put together from quoted names. Frees it.
sqlite3_stmt *database_query_built(database *db, buffer *sql, values arguments);
// False at the end, and on an error.
bool database_step(database *db, sqlite3_stmt *statement);
// Steps to the end and finalizes.
bool database_finish(database *db, sqlite3_stmt *statement);
// Likewise, printing the first column of each row on a line of stdout.
bool database_print_rows(database *db, sqlite3_stmt *rows);

// Prepare and finish in one.
bool database_run(database *db, const char *sql, values arguments);
bool database_print(database *db, const char *sql, values arguments);
// The first column of the first row: from malloc(), or NULL if there is none.
char *database_text(database *db, const char *sql, values arguments);
// Likewise, or 0.
int64_t database_integer(database *db, const char *sql, values arguments);

const char *column_string(sqlite3_stmt *row, int column);
waste_bytes column_bytes(sqlite3_stmt *row, int column);
// Appends a name in double quotes.
void append_identifier(buffer *sql, const char *name);
