#include "core/hot_experts.h"

#include <stdlib.h>

#include "core/sql.h"

// More than a cache is likely to hold: for Kimi K3, hundreds of gigabytes of them.
enum { MOST_EXPERTS = 32768 };

bool hot_experts_warm(call *c, const open_model *model) {
    sqlite3_stmt *rows = sql_query(c,
                                   "SELECT layer, expert, heat FROM waste.waste_hot_experts "
                                   "WHERE model = ? AND heat > 0 ORDER BY heat DESC LIMIT ?",
                                   CELLS(cell_string(model->name), cell_integer(MOST_EXPERTS)));
    buffer experts = {0};
    while (sql_step(c, rows)) {
        waste_hot_expert expert = {sqlite3_column_int(rows, 0), sqlite3_column_int(rows, 1),
                                   (float)sqlite3_column_double(rows, 2)};
        buffer_append(&experts, &expert, sizeof expert);
    }
    sqlite3_finalize(rows);
    // The list is only a hint, so one that does not fit the model must not keep it from opening.
    waste_error ignored;
    if (experts.size)
        waste_model_warm(model->engine, (waste_hot_expert *)experts.data,
                         experts.size / sizeof(waste_hot_expert), &ignored);
    buffer_free(&experts);
    return sql_ok(c);
}

bool hot_experts_save(call *c, const open_model *model, size_t *count) {
    waste_hot_expert *experts = malloc(MOST_EXPERTS * sizeof *experts);
    if (!experts) return fail_memory(&c->error);
    *count = waste_model_hot_experts(model->engine, experts, MOST_EXPERTS);
    cell name = cell_string(model->name);
    if (*count) sql_run(c, "DELETE FROM waste.waste_hot_experts WHERE model = ?", CELLS(name));
    sqlite3_stmt *insert =
        sql_prepare(c, "INSERT INTO waste.waste_hot_experts SELECT name, ?2, ?3, "
                       "?4 FROM waste.waste_models WHERE name = ?1");
    for (size_t i = 0; i < *count; i++)
        sql_execute(c, insert,
                    CELLS(name, cell_integer(experts[i].layer), cell_integer(experts[i].expert),
                          cell_real(experts[i].heat)));
    sqlite3_finalize(insert);
    free(experts);
    return sql_ok(c);
}
