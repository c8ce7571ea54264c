// waste_enrich: answers the rows of a query into waste_results, committing as it goes.
//
// A result carries a digest of all that decided it, so a later run knows which rows to skip.
// Locks are taken only to save, never while the model runs.
#include <math.h>

#include "base/hash.h"
#include "base/numbers.h"
#include "core/hot_experts.h"
#include "core/schema.h"
#include "core/sql.h"
#include "os/thread.h"
#include "registry.h"
#include "rows/batch.h"

enum { JOB, QUERY, OPTIONS, DELEGATE };

// Saves are spaced so that the database is locked for a tenth of the time, within these bounds.
static const double LEAST_SAVE_INTERVAL = 0.02, MOST_SAVE_INTERVAL = 1;
// How long to outwait another connection's lock, on top of the host's own busy timeout.
static const double PATIENCE_SECONDS = 60;

typedef struct {
    int64_t done, failed;
} tally;

typedef struct {
    cell name;
    const char *query;
    batch batch;
    sqlite3_stmt *current;  // finds a result that needs no redoing
    int64_t total, skipped;
    tally saved, saving;  // of this run's rows: committed, and once this transaction commits
    double started_at;
    waste_error fault;
} job;

typedef bool job_step(call *c, void *j);

static cell result_digest(const job *j, uint64_t row_digest) {
    return cell_integer((int64_t)hash_word(j->batch.task.digest, row_digest));
}

// Waiting cannot help a connection that holds a read of its own: it is what the others wait for,
// or its view is already out of date.
static bool patiently(call *c, job_step *step, job *j) {
    double deadline = clock_seconds() + PATIENCE_SECONDS;
    while (!step(c, j)) {
        bool may_clear = c->code % 256 == SQLITE_BUSY && clock_seconds() < deadline &&
                         sqlite3_txn_state(c->db, sql_home(c)) == SQLITE_TXN_NONE;
        if (!may_clear) return false;
        call_recover(c);
        sqlite3_sleep(WAIT_MILLISECONDS);
        if (!call_continue(c)) return false;
    }
    return true;
}

// ---- Finding the rows to do ----

static bool open_task(call *c, void *context) {
    job *j = context;
    return task_open_text(c, call_argument(c, OPTIONS), &j->batch.task);
}

static bool needs_answer(call *c, void *context, cell key, uint64_t digest, bool *wanted) {
    job *j = context;
    j->total++;
    if (key.type == CELL_NULL)
        return fail(&c->error, WASTE_INVALID, "row %lld of the query has a NULL key",
                    (long long)j->total);
    sql_bind(c, j->current, CELLS(j->name, key, result_digest(j, digest)));
    *wanted = !sql_step(c, j->current);
    sqlite3_reset(j->current);
    j->skipped += !*wanted;
    return sql_ok(c);
}

static bool read_rows(call *c, void *context) {
    job *j = context;
    j->total = j->skipped = 0;
    j->current = sql_prepare(c, "SELECT 1 FROM waste.waste_results "
                                "WHERE job = ? AND key = ? AND digest = ? AND error IS NULL");
    if (j->current) j->batch.rows = spool_new(c, j->query, needs_answer, j);
    sqlite3_finalize(j->current);
    return j->batch.rows != NULL;
}

static bool index_rows(call *c, spool *rows) {
    spool_run(c, rows,
              "CREATE INDEX rows_by_key ON rows(key); CREATE INDEX rows_by_input ON rows(input)");
    sqlite3_stmt *repeated =
        spool_prepare(c, rows, "SELECT quote(key) FROM rows GROUP BY key HAVING count(*) > 1");
    bool unique = !sql_step(c, repeated) ||
                  fail(&c->error, WASTE_INVALID, "the query gives the key %.200s more than once",
                       sql_string(c, repeated, 0));
    sqlite3_finalize(repeated);
    return unique && sql_ok(c);
}

static bool open_delegate(call *c, batch *b) {
    if (call_argument(c, DELEGATE).type == CELL_NULL) return true;
    const char *function = call_string(c, DELEGATE, "the delegate");
    b->delegate = function ? delegate_new(c, function, b->rows) : NULL;
    return b->delegate != NULL;
}

// ---- Writing ----

static bool write_nothing(call *c, void *context) {
    (void)c, (void)context;
    return true;
}

static bool write_start(call *c, void *context) {
    const job *j = context;
    cell options = call_argument(c, OPTIONS);
    return sql_run(
        c,
        "INSERT INTO waste.waste_jobs VALUES (?1, ?2, ?3, ?4, ?5, ?6, 0, NULL, NULL, datetime(), "
        "datetime(), NULL, NULL) ON CONFLICT (job) DO UPDATE SET (model, query, options, total, "
        "done, failed, rate, seconds_left, started_at, updated_at, finished_at, error) = "
        "(?2, ?3, ?4, ?5, ?6, 0, NULL, NULL, datetime(), datetime(), NULL, NULL)",
        CELLS(j->name, cell_string(j->batch.task.model->name), cell_string(j->query),
              options.type == CELL_NULL ? options : cell_text(options.bytes),
              cell_integer(j->total), cell_integer(j->skipped)));
}

static bool write_results(call *c, job *j) {
    sqlite3_stmt *answers =
        spool_prepare(c, j->batch.rows,
                      "SELECT digest, key, " RESULT_COLUMNS
                      " FROM answers CROSS JOIN rows USING (input) ORDER BY answers.input");
    sqlite3_stmt *insert =
        sql_prepare(c, "REPLACE INTO waste.waste_results(job, digest, key, " RESULT_COLUMNS
                       ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
    enum { FIRST_RESULT = 3, COUNT = FIRST_RESULT + RESULT_COLUMN_COUNT };
    while (sql_step(c, answers)) {
        cell row[COUNT] = {j->name, result_digest(j, (uint64_t)sqlite3_column_int64(answers, 0))};
        sql_cells(c, answers, 1, COUNT - 2, row + 2);
        sql_execute(c, insert, (cells){row, COUNT});
        bool failed = row[FIRST_RESULT + RESULT_ERROR].type != CELL_NULL;
        ++*(failed ? &j->saving.failed : &j->saving.done);
    }
    sqlite3_finalize(insert);
    sqlite3_finalize(answers);
    return sql_ok(c);
}

// Of two runners on one job, the one behind leaves the figures alone.
static bool write_progress(call *c, void *context) {
    job *j = context;
    j->saving = j->saved;
    if (!write_results(c, j)) return false;
    int64_t answered = j->saving.done + j->saving.failed, left = j->total - j->skipped - answered;
    double rate = answered ? (double)answered / (clock_seconds() - j->started_at) : NAN;
    bool stopped = j->fault.status != WASTE_OK;
    sql_run(c,
            "UPDATE waste.waste_jobs SET total = ?2, done = ?3, failed = ?4, rate = ?5, "
            "seconds_left = ?6, error = ?7, updated_at = datetime(), "
            "finished_at = iif(?3 + ?4 = ?2, datetime(), NULL) "
            "WHERE job = ?1 AND (done + failed <= ?3 + ?4 OR ?3 + ?4 = ?2)",
            CELLS(j->name, cell_integer(j->total), cell_integer(j->skipped + j->saving.done),
                  cell_integer(j->saving.failed), cell_real(rate),
                  cell_real(left ? (stopped ? NAN : (double)left / rate) : 0),
                  cell_string(stopped ? j->fault.message : NULL)));
    size_t count;
    return left || !answered ? sql_ok(c) : hot_experts_save(c, j->batch.task.model, &count);
}

static bool create_tables(call *c, void *j) {
    return schema_write(c, write_nothing, j);
}

static bool save_start(call *c, void *j) {
    return schema_write(c, write_start, j);
}

static bool save_progress(call *c, void *context) {
    job *j = context;
    if (!schema_write(c, write_progress, j)) return false;
    j->saved = j->saving;
    return spool_run(c, j->batch.rows, "DELETE FROM answers");
}

// ---- Running ----

// Keeps what was finished before a fault, and records the fault. After an interrupt, neither can.
static bool stop(call *c, job *j) {
    int code = c->code;
    j->fault = c->error;
    call_recover(c);
    save_progress(c, j);
    c->error = j->fault;
    c->code = code;
    return false;
}

static bool run_batch(call *c, job *j) {
    batch *b = &j->batch;
    b->allowance = INT64_MAX;
    j->started_at = clock_seconds();
    double save_at = 0;
    for (int64_t answers_saved = 0;;) {
        if (!batch_advance(c, b)) return stop(c, j);
        if (batch_is_finished(b)) return patiently(c, save_progress, j);
        double now = clock_seconds();
        if (now < save_at || batch_answered(b) == answers_saved) continue;
        if (!patiently(c, save_progress, j)) return false;
        answers_saved = batch_answered(b);
        double interval = 9 * (clock_seconds() - now);
        save_at = clock_seconds() + MIN(MAX(interval, LEAST_SAVE_INTERVAL), MOST_SAVE_INTERVAL);
    }
}

static bool answer_summary(call *c, const job *j) {
    sqlite3_stmt *summary = sql_query(
        c,
        "SELECT json_object('job', ?1, 'total', ?2, 'done', ?3 + ?4, 'failed', ?5, 'skipped', ?3, "
        "'computed', ?4 + ?5, 'seconds', round(?6, 3))",
        CELLS(j->name, cell_integer(j->total), cell_integer(j->skipped),
              cell_integer(j->saved.done), cell_integer(j->saved.failed),
              cell_real(clock_seconds() - j->started_at)));
    if (sql_step(c, summary)) function_answer(c, sql_cell(c, summary, 0));
    sqlite3_finalize(summary);
    return sql_ok(c);
}

static bool enrich(call *c) {
    const char *name = call_string(c, JOB, "the job's name");
    job j = {.name = cell_string(name), .query = name ? call_string(c, QUERY, "the query") : NULL};
    if (!j.query) return false;
    if (schema_under_writer(c) || !sqlite3_get_autocommit(c->db))
        return fail(&c->error, WASTE_INVALID,
                    "cannot run inside a transaction, INSERT, UPDATE or DELETE, because it commits "
                    "as it goes; call it from a plain SELECT, or use waste_map");
    bool ok = patiently(c, open_task, &j) && patiently(c, create_tables, &j) &&
              patiently(c, read_rows, &j) && index_rows(c, j.batch.rows) &&
              open_delegate(c, &j.batch) && patiently(c, save_start, &j) && run_batch(c, &j) &&
              answer_summary(c, &j);
    batch_close(&j.batch);
    return ok;
}

const function_spec enrich_function = {
    .name = "waste_enrich",
    .usage = "job, query [, options [, delegate]]",
    .least = 2,
    .most = 4,
    .run = enrich,
    .gives_json = true,
};
