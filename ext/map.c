// waste_map: an answer for each row of a query, computed in batches and given in order.
//
// A join may scan it once for each outer row. The answers are kept for the statement, so each is
// computed once, and a scan for one key looks it up.
#include <string.h>

#include "base/numbers.h"
#include "core/sql.h"
#include "registry.h"
#include "rows/batch.h"

enum { QUERY, OPTIONS };

// When a query seems to want few rows, few are started, and this many times as many whenever it
// turns out to want more.
enum { ALLOWANCE_GROWTH = 8 };

typedef struct {
    buffer arguments;  // packed: those that the batch was made from
    batch batch;
    sqlite3_stmt *all_rows, *rows_by_key, *answer;
    sqlite3_stmt *scan;  // one of the first two
} mapping;

static void clear(void *state) {
    mapping *m = state;
    sqlite3_finalize(m->all_rows);
    sqlite3_finalize(m->rows_by_key);
    sqlite3_finalize(m->answer);
    batch_close(&m->batch);
    buffer_free(&m->arguments);
    *m = (mapping){0};
}

static bool open_batch(call *c, mapping *m) {
    batch *b = &m->batch;
    const char *query = call_string(c, QUERY, "the query");
    if (!query || !task_open_text(c, call_argument(c, OPTIONS), &b->task)) return false;
    b->rows = spool_new(c, query, NULL, NULL);
    if (!b->rows) return false;
    m->all_rows =
        spool_prepare(c, b->rows, "SELECT key, input, position FROM rows ORDER BY position");
    m->answer = spool_prepare(c, b->rows, "SELECT " RESULT_COLUMNS " FROM answers WHERE input = ?");
    return sql_ok(c);
}

static bool reuse_or_open_batch(call *c, mapping *m) {
    buffer arguments = {0};
    cells_pack(c->arguments, &arguments);
    bool failed = arguments.failed;
    if (failed || (arguments.size == m->arguments.size &&
                   memcmp(arguments.data, m->arguments.data, arguments.size) == 0)) {
        buffer_free(&arguments);
        return !failed || fail_memory(&c->error);
    }
    clear(m);
    m->arguments = arguments;
    if (open_batch(c, m)) return true;
    clear(m);
    return false;
}

static bool start(call *c, void *state, table_hints hints) {
    mapping *m = state;
    if (!reuse_or_open_batch(c, m)) return false;
    batch *b = &m->batch;
    sqlite3_reset(m->scan);
    if (hints.key && !m->rows_by_key) {
        spool_run(c, b->rows, "CREATE INDEX rows_by_key ON rows(lookup)");
        m->rows_by_key = spool_prepare(
            c, b->rows, "SELECT key, input, position FROM rows WHERE lookup = ? ORDER BY position");
    }
    int64_t expected = hints.limit >= 0 ? hints.limit : INT64_MAX;
    b->allowance = MAX(b->allowance, hints.key ? 1 : expected);
    m->scan = hints.key ? m->rows_by_key : m->all_rows;
    return sql_bind(c, m->scan, (cells){hints.key, hints.key != NULL});
}

static bool await_answer(call *c, mapping *m, int64_t input) {
    batch *b = &m->batch;
    while (sql_bind(c, m->answer, CELLS(cell_integer(input))) && !sql_step(c, m->answer)) {
        if (spool_is_waiting(c, b->rows, input)) {
            b->next_input = input;
            if (b->started >= b->allowance) b->allowance = ALLOWANCE_GROWTH * b->started;
        }
        if (!sql_ok(c) || !batch_advance(c, b)) return false;
    }
    return sql_ok(c);
}

static bool next(call *c, void *state, cell *row, bool *ended) {
    mapping *m = state;
    *ended = !sql_step(c, m->scan);
    if (*ended) return sql_ok(c);
    if (!await_answer(c, m, sqlite3_column_int64(m->scan, 1))) return false;
    row[0] = sql_cell(c, m->scan, 0);
    return sql_cells(c, m->answer, 0, RESULT_COLUMN_COUNT, row + 1);
}

static int64_t position(void *state) {
    return sqlite3_column_int64(((mapping *)state)->scan, 2);
}

const table_spec map_table = {
    .name = "waste_map",
    .columns = "key, " RESULT_COLUMNS,
    .arguments = {"query", "options"},
    .required = 1,
    .state_size = sizeof(mapping),
    .start = start,
    .next = next,
    .clear = clear,
    .position = position,
};
