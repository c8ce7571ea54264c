// waste enrich: fills a column from a prompt template, through waste_enrich.
//
// The rows to fill and their prompts go into temp.waste_pending, the job answers those, and one
// transaction copies the answers to the rows that are still as they were.
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/core/model.h"
#include "cli/core/template.h"
#include "cli/core/terminal.h"
#include "cli/core/watch.h"
#include "os/file.h"

enum { MODEL, DATABASE, TABLE, COLUMN, TEMPLATE };

typedef struct {
    invocation *in;
    database *db;
    bool has_column;
    template prompt;
    buffer job;
    // Pieces of SQL, in which the table is `t`.
    buffer table, column, key, image;
} enrichment;

static bool open_database(invocation *in) {
    const char *apart = setting_text(in, "db");
    const char *path = in->operands[DATABASE];
    if (!file_exists(path)) return fail(&in->error, WASTE_IO, "there is no database %s", path);
    return model_open_at(in, path, 0) &&
           (!apart || database_run(&in->db, "ATTACH ? AS waste", VALUES(value_string(apart))));
}

// The rowid, under a name that no column has taken, or else the primary key as text.
static bool describe_key(enrichment *e, const char *table) {
    char *key = database_text(
        e->db,
        "SELECT coalesce((SELECT group_concat(format('quote(t.\"%w\")', name), ' || '','' || ') "
        "  FROM pragma_table_info(?1) WHERE pk AND list.wr), "
        "(SELECT 't.' || column1 FROM (VALUES ('rowid'), ('_rowid_'), ('oid')) "
        "  WHERE column1 NOT IN (SELECT lower(name) FROM pragma_table_xinfo(?1)))) "
        "FROM pragma_table_list(?1) AS list WHERE schema = 'main' AND type != 'view'",
        VALUES(value_string(table)));
    if (!key)
        return database_ok(e->db) && fail(e->db->error, WASTE_INVALID, "%s has no table \"%s\"",
                                          e->in->operands[DATABASE], table);
    buffer_append_text(&e->key, key);
    free(key);
    return true;
}

static bool describe(enrichment *e) {
    const char *table = e->in->operands[TABLE], *column = e->in->operands[COLUMN];
    const char *image = setting_text(e->in, "image-column");
    if (!describe_key(e, table) ||
        !template_compile(e->db, e->in->operands[TEMPLATE], table, &e->prompt) ||
        (image && !append_column(e->db, table, image, &e->image)))
        return false;
    if (!image && !e->prompt.columns.size)
        return fail(e->db->error, WASTE_INVALID,
                    "the template names no column; write one as in 'Classify: {body}'");
    if (!image) buffer_append_text(&e->image, "NULL");
    buffer_format(&e->job, "%s.%s", table, column);
    buffer_append_text(&e->table, "main.");
    append_identifier(&e->table, table);
    append_identifier(&e->column, column);
    e->has_column =
        database_integer(e->db, "SELECT 1 FROM pragma_table_xinfo(?) WHERE name = ? COLLATE NOCASE",
                         VALUES(value_string(table), value_string(column)));
    bool failed =
        e->job.failed || e->table.failed || e->column.failed || e->key.failed || e->image.failed;
    return failed ? fail_memory(e->db->error) : database_ok(e->db);
}

static bool run_built(enrichment *e, buffer *sql, values arguments) {
    return database_finish(e->db, database_query_built(e->db, sql, arguments));
}

static void append_may_fill(const enrichment *e, buffer *sql) {
    if (e->has_column && !setting_is_on(e->in, "overwrite"))
        buffer_format(sql, " AND t.%s IS NULL", e->column.data);
}

static bool list_pending(enrichment *e) {
    database_run(e->db, "CREATE TEMP TABLE waste_pending(key UNIQUE, prompt, image)", NO_VALUES);
    buffer sql = {0};
    buffer_format(&sql,
                  "INSERT INTO temp.waste_pending SELECT %s, %s, %s FROM %s AS t "
                  "WHERE coalesce(%s%s, NULL) IS NOT NULL",
                  e->key.data, e->prompt.expression.data, e->image.data, e->table.data,
                  e->prompt.columns.size ? e->prompt.columns.data : "", e->image.data);
    append_may_fill(e, &sql);
    buffer_append_text(&sql, " LIMIT ?");
    return run_built(e, &sql, VALUES(value_integer(setting_count(e->in, "limit", -1))));
}

static bool answer_pending(enrichment *e) {
    const char *apart = setting_text(e->in, "db");
    watch w = {.path = apart ? apart : e->in->operands[DATABASE],
               .sql = "SELECT 1.0 * (done + failed) / total, format('%,d of %,d rows', "
                      "done + failed, total), seconds_left FROM waste_jobs "
                      "WHERE job = ? AND finished_at IS NULL",
               .arguments = VALUES(value_text(&e->job))};
    watch_start(e->db, &w);
    database_run(e->db,
                 "SELECT waste_enrich(?, 'SELECT key, prompt, image FROM temp.waste_pending', ?)",
                 VALUES(value_text(&e->job), value_json(e->in->options)));
    watch_stop(e->db, &w);
    // As in waste_generate, a reply cut by a limit that the user did not set is no answer.
    return database_run(
        e->db,
        "CREATE TEMP TABLE waste_answered AS SELECT p.key, prompt, text, ifnull(error, "
        "iif(finish = 'length' AND ?2 ->> 'max_tokens' IS NULL, 'the reply was cut short; set "
        "--max-tokens to allow more or to accept that', NULL)) AS problem "
        "FROM temp.waste_pending AS p JOIN waste_results AS r ON r.job = ?1 AND r.key = p.key",
        VALUES(value_text(&e->job), value_json(e->in->options)));
}

static bool fill(enrichment *e, int64_t *filled) {
    buffer sql = {0};
    database_run(e->db, "CREATE INDEX temp.waste_answered_keys ON waste_answered(key)", NO_VALUES);
    database_run(e->db, "BEGIN IMMEDIATE", NO_VALUES);
    if (!e->has_column) {
        buffer_format(&sql, "ALTER TABLE %s ADD COLUMN %s", e->table.data, e->column.data);
        run_built(e, &sql, NO_VALUES);
    }
    // OR ABORT, or the table's own ON CONFLICT REPLACE could delete rows.
    buffer_format(&sql,
                  "UPDATE OR ABORT %s AS t SET %s = a.text FROM temp.waste_answered AS a "
                  "WHERE a.key = %s AND a.problem IS NULL AND a.prompt = %s",
                  e->table.data, e->column.data, e->key.data, e->prompt.expression.data);
    append_may_fill(e, &sql);
    run_built(e, &sql, NO_VALUES);
    *filled = sqlite3_changes64(e->db->handle);
    return database_run(e->db, "COMMIT", NO_VALUES);
}

static bool report(enrichment *e, int64_t filled) {
    database *db = e->db;
    long long rows = database_integer(db, "SELECT count(*) FROM temp.waste_pending", NO_VALUES);
    long long failed =
        database_integer(db, "SELECT count(problem) FROM temp.waste_answered", NO_VALUES);
    if (setting_is_on(e->in, "json"))
        database_print(db, "SELECT json_object('job', ?, 'rows', ?, 'filled', ?, 'failed', ?)",
                       VALUES(value_text(&e->job), value_integer(rows), value_integer(filled),
                              value_integer(failed)));
    else if (rows || setting_is_on(e->in, "overwrite"))
        note("filled %s in %lld of %lld rows", e->job.data, (long long)filled, rows);
    else
        note("no row has input and a NULL in %s; --overwrite replaces values", e->job.data);
    char *first = database_text(
        db, "SELECT key || ': ' || problem FROM temp.waste_answered WHERE problem IS NOT NULL",
        NO_VALUES);
    if (first)
        error_set(db->error, WASTE_BAD_INPUT, "%lld of the rows failed, such as row %s", failed,
                  first);
    free(first);
    return database_ok(db);
}

static bool enrich(invocation *in) {
    enrichment e = {.in = in, .db = &in->db};
    int64_t filled;
    bool ok = open_database(in) && describe(&e) && list_pending(&e) && model_attach(in) &&
              answer_pending(&e) && fill(&e, &filled) && report(&e, filled);
    template_free(&e.prompt);
    buffer *buffers[] = {&e.job, &e.table, &e.column, &e.key, &e.image, NULL};
    for (buffer **b = buffers; *b; b++) buffer_free(*b);
    return ok;
}

const command enrich_command = {
    .name = "enrich",
    .operands = "MODEL DATABASE TABLE COLUMN TEMPLATE",
    .summary = "fill a column of a table with a model's answers",
    .details = "Answers TEMPLATE for each row where COLUMN is NULL, many rows at a time, and then\n"
               "fills the column, adding it if need be. {name} stands for that column's value.\n"
               "If it is stopped, the same command carries on.\n\n"
               "  waste enrich MODEL help.db tickets topic 'Classify: {body}' --labels billing,bug",
    .flag_groups = FOR_MODEL | FOR_DATABASE | FOR_ENRICH | FOR_SAMPLING | FOR_REPLY | FOR_FORMAT |
                   FOR_JSON | FOR_QUIET,
    .run = enrich,
    .resumes = true,
};
