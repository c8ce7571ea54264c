#include "core/function.h"

#include <stdlib.h>

#include "core/connection.h"
#include "core/statement.h"

enum {
    // Data under a negative number lasts for the statement and is shared by all its functions.
    // SQLite's JSON functions keep their cache this way. Were it dropped, we would only be slower.
    STATEMENT_DATA = -0x77617374,
    JSON_SUBTYPE = 'J',
    RESULT_SUBTYPE = 0x1000000,  // SQLITE_RESULT_SUBTYPE, which versions before 3.45 ignore
};

static void free_statement(void *kept) {
    statement_clear(kept);
    free(kept);
}

static statement *statement_of(sqlite3_context *context) {
    statement *kept = sqlite3_get_auxdata(context, STATEMENT_DATA);
    if (kept) return kept;
    kept = calloc(1, sizeof *kept);
    if (kept) sqlite3_set_auxdata(context, STATEMENT_DATA, kept, free_statement);
    return sqlite3_get_auxdata(context, STATEMENT_DATA);
}

static bool run(call *c, const function_spec *spec) {
    if (c->arguments.count < spec->least || c->arguments.count > spec->most)
        return fail(&c->error, WASTE_INVALID, "wrong number of arguments; use %s(%s)", spec->name,
                    spec->usage);
    if (spec->null_gives_null && call_argument(c, 0).type == CELL_NULL) return true;
    if (!spec->run(c)) return false;
    if (spec->gives_json) sqlite3_result_subtype(c->context, JSON_SUBTYPE);
    return true;
}

static void dispatch(sqlite3_context *context, int count, sqlite3_value **values) {
    const registration *entry = sqlite3_user_data(context);
    const function_spec *spec = entry->spec;
    cell *arguments = calloc((size_t)count + 1, sizeof *arguments);
    bool ok = arguments != NULL;
    for (int i = 0; ok && i < count; i++) ok = cell_read(values[i], &arguments[i]);
    if (!ok) {
        free(arguments);
        sqlite3_result_error_nomem(context);
        return;
    }
    call c;
    ok = call_begin(&c, entry->owner, statement_of(context), (cells){arguments, count});
    c.context = context;
    char *message = NULL;
    int code = call_end(&c, ok && run(&c, spec), spec->name, &message);
    if (code != SQLITE_OK) {
        sqlite3_result_error(context, message ? message : c.error.message, -1);
        sqlite3_result_error_code(context, code);
    }
    sqlite3_free(message);
    free(arguments);
}

// Not SQLITE_DETERMINISTIC: that would admit it to indexes and generated columns.
int function_register(connection *owner, const function_spec *spec) {
    registration *entry = registration_new(owner, spec);
    if (!entry) return SQLITE_NOMEM;
    int flags = SQLITE_UTF8 | SQLITE_DIRECTONLY | (spec->gives_json ? RESULT_SUBTYPE : 0);
    return sqlite3_create_function_v2(owner->db, spec->name, -1, flags, entry, dispatch, NULL, NULL,
                                      registration_free);
}

bool function_answer(call *c, cell value) {
    cell_return(c->context, value);
    return true;
}

bool function_answer_string(call *c, char *text) {
    bool ok = text && function_answer(c, cell_string(text));
    free(text);
    return ok;
}
