#include "rows/delegate.h"

#include <stdlib.h>

#include "core/sql.h"

struct delegate {
    spool *rows;
    char *function;  // quoted
    sqlite3_stmt *ready, *send, *receive, *columns;
    sqlite3_stmt *lend, *reclaim;  // on the spool, so that no input is answered twice
    int64_t outstanding;
};

// Takes `sql`.
static sqlite3_stmt *prepare(call *c, buffer *sql) {
    if (sql->failed) sql_check(c, NULL, SQLITE_NOMEM);
    sqlite3_stmt *query = sql_prepare_on(c, c->db, sql->data);
    buffer_free(sql);
    return query;
}

static sqlite3_stmt *prepare_verb(call *c, const delegate *d, const char *verb, int parameters) {
    buffer sql = {0};
    buffer_format(&sql, "SELECT %s('%s'", d->function, verb);
    for (int i = 0; i < parameters; i++) buffer_format(&sql, ", ?");
    buffer_format(&sql, ")");
    return prepare(c, &sql);
}

static sqlite3_stmt *prepare_columns(call *c, const delegate *d) {
    buffer sql = {0};
    for (int i = 0; i < RESULT_COLUMN_COUNT; i++)
        buffer_format(&sql, "%s %s('column', %d)", i ? "," : "SELECT", d->function, i);
    return prepare(c, &sql);
}

delegate *delegate_new(call *c, const char *function, spool *rows) {
    delegate *d = calloc(1, sizeof *d);
    if (d) *d = (delegate){rows, .function = sqlite3_mprintf("\"%w\"", function)};
    if (!d || !d->function) {
        free(d);
        return (void)fail_memory(&c->error), NULL;
    }
    d->ready = prepare_verb(c, d, "ready", 0);
    d->receive = prepare_verb(c, d, "receive", 0);
    d->columns = prepare_columns(c, d);
    spool_run(c, rows, "CREATE TABLE lent(input INTEGER PRIMARY KEY)");
    d->lend = spool_prepare(c, rows, "INSERT INTO lent VALUES (?)");
    d->reclaim = spool_prepare(c, rows, "DELETE FROM lent WHERE input = ?");
    if (sql_ok(c)) return d;
    delegate_free(d);
    return NULL;
}

void delegate_free(delegate *d) {
    if (!d) return;
    sqlite3_finalize(d->ready);
    sqlite3_finalize(d->send);
    sqlite3_finalize(d->receive);
    sqlite3_finalize(d->columns);
    sqlite3_finalize(d->lend);
    sqlite3_finalize(d->reclaim);
    sqlite3_free(d->function);
    free(d);
}

bool delegate_is_ready(call *c, delegate *d) {
    bool ready = sql_step(c, d->ready) && sqlite3_column_int(d->ready, 0);
    sqlite3_reset(d->ready);
    return ready;
}

// Nothing goes as text, since a host may refuse text that is not UTF-8. An image that is not a BLOB
// is its row's fault whatever it holds, so a zero stands for it.
static cell sendable(cell value, bool is_prompt) {
    if (is_prompt) return cell_blob(value.bytes.data, value.bytes.size);
    return value.type == CELL_NULL || value.type == CELL_BLOB ? value : cell_integer(0);
}

bool delegate_send(call *c, delegate *d, int64_t input, cells values) {
    if (!d->send) d->send = prepare_verb(c, d, "send", 1 + values.count);
    for (int i = 0; i < values.count && sql_ok(c); i++)
        sql_check(c, c->db, cell_bind(d->send, 2 + i, sendable(values.items[i], i == 0)));
    cells id = CELLS(cell_integer(input));
    d->outstanding++;
    return sql_execute(c, d->lend, id) && sql_execute(c, d->send, id);
}

static bool store_answer(call *c, delegate *d, cell input) {
    if (!sql_execute(c, d->reclaim, CELLS(input))) return false;
    if (sqlite3_changes(sqlite3_db_handle(d->reclaim)) == 0)
        return fail(&c->error, WASTE_INVALID, "%s answered input %lld, which it does not have",
                    d->function, (long long)input.integer);
    d->outstanding--;
    cell row[RESULT_COLUMN_COUNT];
    bool ok = sql_step(c, d->columns) && sql_cells(c, d->columns, 0, RESULT_COLUMN_COUNT, row) &&
              spool_answer(c, d->rows, input.integer, row);
    sqlite3_reset(d->columns);
    return ok;
}

bool delegate_receive(call *c, delegate *d) {
    if (d->outstanding == 0 || !sql_step(c, d->receive)) return sql_ok(c);
    cell got = sql_cell(c, d->receive, 0);
    bool ok = got.type == CELL_INTEGER ? store_answer(c, d, got)
              : got.type == CELL_NULL
                  ? sql_ok(c)
                  : fail(&c->error, WASTE_IO, "%s", sql_string(c, d->receive, 0));
    sqlite3_reset(d->receive);
    return ok;
}

int64_t delegate_outstanding(const delegate *d) {
    return d ? d->outstanding : 0;
}
