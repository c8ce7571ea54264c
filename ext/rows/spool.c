#include "rows/spool.h"

#include <stdlib.h>

#include "base/hash.h"
#include "core/sql.h"
#include "core/token.h"

// Nothing here needs to survive, so there is no journal and the transaction never ends.
static const char SCHEMA[] =
    "PRAGMA journal_mode = OFF; PRAGMA secure_delete = OFF; BEGIN;"
    // In the query's order. `input` is NULL for a row that the filter passed over. `lookup` is the
    // key again, in a form that is equal wherever SQLite could find two keys equal: '7' and 7.
    "CREATE TABLE rows(position INTEGER PRIMARY KEY, key, lookup NUMERIC, digest, input INTEGER);"
    // Numbered from 1 in order of first use.
    "CREATE TABLE inputs(id INTEGER PRIMARY KEY, digest INTEGER, content BLOB);"
    "CREATE INDEX inputs_by_digest ON inputs(digest);"
    "CREATE TABLE waiting(input INTEGER PRIMARY KEY);"
    "CREATE TABLE answers(input INTEGER PRIMARY KEY, " RESULT_COLUMNS ");";

enum { ADD_ROW, FIND_INPUT, ADD_INPUT, FIRST_WAITING, IS_WAITING, STOP_WAITING, ANSWER, QUERIES };

static const char *const SQL[QUERIES] = {
    [ADD_ROW] = "INSERT INTO rows VALUES (NULL, ?1, ?1, ?2, ?3)",
    [FIND_INPUT] = "SELECT id FROM inputs WHERE digest = ? AND content = ?",
    [ADD_INPUT] = "INSERT INTO inputs VALUES (NULL, ?, ?)",
    [FIRST_WAITING] = ("SELECT id, content FROM inputs WHERE id = ifnull((SELECT min(input) FROM "
                       "waiting WHERE input >= ?), (SELECT min(input) FROM waiting))"),
    [IS_WAITING] = "SELECT 1 FROM waiting WHERE input = ?",
    [STOP_WAITING] = "DELETE FROM waiting WHERE input = ?",
    [ANSWER] = "INSERT INTO answers VALUES (?10, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
};

struct spool {
    sqlite3 *db;
    sqlite3_stmt *queries[QUERIES];
};

sqlite3_stmt *spool_prepare(call *c, spool *s, const char *sql) {
    return sql_prepare_on(c, s->db, sql);
}

bool spool_run(call *c, spool *s, const char *sql) {
    return sql_ok(c) && sql_check(c, s->db, sqlite3_exec(s->db, sql, NULL, NULL, NULL));
}

static int64_t first_integer(call *c, sqlite3_stmt *query, cells parameters) {
    sql_bind(c, query, parameters);
    int64_t value = sql_step(c, query) ? sqlite3_column_int64(query, 0) : 0;
    sqlite3_reset(query);
    return value;
}

static const char *objection(sqlite3_stmt *query, bool more) {
    if (!query || more) return "must be exactly one statement";
    if (!sqlite3_stmt_readonly(query)) return "must not write";
    if (sqlite3_column_count(query) < 2) return "must give a key, a prompt and then any images";
    if (sqlite3_bind_parameter_count(query)) return "cannot have parameters";
    return NULL;
}

// Many pragmas act as soon as they are prepared, so none is, and nor is a second statement.
static sqlite3_stmt *prepare_users_query(call *c, const char *sql) {
    token first = token_first(sql);
    if (token_is(first, "PRAGMA") || token_is(first, "EXPLAIN")) {
        error_set(&c->error, WASTE_INVALID, "the query must be a SELECT");
        return NULL;
    }
    sqlite3_stmt *query = NULL;
    const char *rest;
    if (!sql_check(c, c->db, sqlite3_prepare_v2(c->db, sql, -1, &query, &rest))) {
        error_prefix(&c->error, "in the query");
        return NULL;
    }
    const char *problem = objection(query, token_first(rest).size > 0);
    if (!problem) return query;
    error_set(&c->error, WASTE_INVALID, "the query %s", problem);
    sqlite3_finalize(query);
    return NULL;
}

static int64_t input_for(call *c, spool *s, cell digest, const buffer *content) {
    cells input = CELLS(digest, cell_blob(content->data, content->size));
    int64_t id = first_integer(c, s->queries[FIND_INPUT], input);
    if (id) return id;
    sql_execute(c, s->queries[ADD_INPUT], input);
    return sqlite3_last_insert_rowid(s->db);
}

static bool copy_rows(call *c, spool *s, sqlite3_stmt *query, spool_filter *filter, void *context) {
    buffer content = {0};
    bool ok = true;
    while (ok && sql_step(c, query)) {
        buffer_truncate(&content, 0);
        for (int column = 1; column < sqlite3_column_count(query); column++)
            cells_pack(CELLS(sql_cell(c, query, column)), &content);
        if (content.failed) sql_check(c, NULL, SQLITE_NOMEM);
        cell key = sql_cell(c, query, 0);
        uint64_t hash = hash_bytes(0, content.data, content.size);
        cell digest = cell_integer((int64_t)hash);
        bool wanted = true;
        ok = sql_ok(c) && (!filter || filter(c, context, key, hash, &wanted));
        cell input = ok && wanted ? cell_integer(input_for(c, s, digest, &content)) : NULL_CELL;
        ok = ok && sql_execute(c, s->queries[ADD_ROW], CELLS(key, digest, input));
    }
    buffer_free(&content);
    return ok && spool_run(c, s, "INSERT INTO waiting SELECT id FROM inputs");
}

static bool open_storage(call *c, spool *s) {
    // A host that keeps its temporary data off the disk means that for prompts too.
    bool in_memory = sql_integer(c, "PRAGMA temp_store", NO_CELLS) == 2;
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    int code = sqlite3_open_v2(in_memory ? ":memory:" : "", &s->db, flags, NULL);
    sql_check(c, s->db, code);
    spool_run(c, s, SCHEMA);
    for (int i = 0; i < QUERIES; i++) s->queries[i] = spool_prepare(c, s, SQL[i]);
    return sql_ok(c);
}

spool *spool_new(call *c, const char *query, spool_filter *filter, void *context) {
    spool *s = calloc(1, sizeof *s);
    if (!s) return (void)fail_memory(&c->error), NULL;
    sqlite3_stmt *rows = prepare_users_query(c, query);
    bool ok = rows && open_storage(c, s) && copy_rows(c, s, rows, filter, context);
    sqlite3_finalize(rows);
    if (ok) return s;
    spool_free(s);
    return NULL;
}

void spool_free(spool *s) {
    if (!s) return;
    for (int i = 0; i < QUERIES; i++) sqlite3_finalize(s->queries[i]);
    sqlite3_close(s->db);
    free(s);
}

bool spool_take(call *c, spool *s, int64_t from, int64_t *input, buffer *content) {
    sqlite3_stmt *first = s->queries[FIRST_WAITING];
    *input = 0;
    sql_bind(c, first, CELLS(cell_integer(from)));
    if (!sql_step(c, first)) return sql_ok(c);
    *input = sqlite3_column_int64(first, 0);
    waste_bytes stored = sql_cell(c, first, 1).bytes;
    buffer_truncate(content, 0);
    buffer_append(content, stored.data, stored.size);
    sqlite3_reset(first);
    if (content->failed) return fail_memory(&c->error);
    return sql_execute(c, s->queries[STOP_WAITING], CELLS(cell_integer(*input)));
}

bool spool_is_waiting(call *c, spool *s, int64_t input) {
    return first_integer(c, s->queries[IS_WAITING], CELLS(cell_integer(input)));
}

bool spool_answer(call *c, spool *s, int64_t input, const cell result[RESULT_COLUMN_COUNT]) {
    return sql_check(c, NULL, sqlite3_bind_int64(s->queries[ANSWER], 10, input)) &&
           sql_execute(c, s->queries[ANSWER], (cells){result, RESULT_COLUMN_COUNT});
}
