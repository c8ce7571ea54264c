#include "cli/core/template.h"

#include <stdlib.h>
#include <string.h>

bool append_column(database *db, const char *table, const char *name, buffer *sql) {
    char *others = database_text(db,
                                 "SELECT group_concat(name, ', ') FROM pragma_table_xinfo(?) "
                                 "HAVING NOT max(name = ? COLLATE NOCASE)",
                                 VALUES(value_string(table), value_string(name)));
    if (others)
        error_set(db->error, WASTE_INVALID, "%s has no column \"%.100s\"; it has %.600s", table,
                  name, others);
    free(others);
    buffer_append_text(sql, "t.");
    append_identifier(sql, name);
    return database_ok(db);
}

// Moves the text gathered so far into the table, so that it is never part of a statement.
static bool add_text(database *db, buffer *text, template *t) {
    if (text->failed) return fail_memory(db->error);
    database_run(db, "INSERT INTO temp.waste_template VALUES (?)", VALUES(value_text(text)));
    buffer_format(&t->expression, "(SELECT text FROM temp.waste_template WHERE rowid = %lld)",
                  (long long)sqlite3_last_insert_rowid(db->handle));
    buffer_truncate(text, 0);
    return database_ok(db);
}

static bool add_column(database *db, const char *table, waste_bytes name, template *t) {
    char *copy = strndup(name.data, name.size);
    if (!copy) return fail_memory(db->error);
    size_t start = t->columns.size;
    bool ok = append_column(db, table, copy, &t->columns) &&
              (!t->columns.failed || fail_memory(db->error));
    if (ok) buffer_format(&t->expression, " || ifnull(%s, '') || ", t->columns.data + start);
    buffer_append_text(&t->columns, ", ");
    free(copy);
    return ok;
}

bool template_compile(database *db, const char *text, const char *table, template *result) {
    bool ok = database_run(db, "CREATE TEMP TABLE waste_template(text)", NO_VALUES);
    buffer between = {0};
    for (const char *at = text; ok && *at; at++) {
        size_t name_size = *at == '{' ? strcspn(at + 1, "{}") : 0;
        if (*at != '{' && *at != '}') {
            buffer_append(&between, at, 1);
        } else if (at[1] == *at) {
            buffer_append(&between, at++, 1);
        } else if (name_size && at[name_size + 1] == '}') {
            ok = add_text(db, &between, result) &&
                 add_column(db, table, (waste_bytes){at + 1, name_size}, result);
            at += name_size + 1;
        } else {
            ok = fail(db->error, WASTE_INVALID, "a %c is unmatched", *at);
        }
    }
    ok = ok && add_text(db, &between, result) &&
         ((!result->expression.failed && !result->columns.failed) || fail_memory(db->error));
    buffer_free(&between);
    return ok ||
           fail_within(db->error, "in the template ({column} is a value, {{ and }} are braces)");
}

void template_free(template *t) {
    buffer_free(&t->expression);
    buffer_free(&t->columns);
}
