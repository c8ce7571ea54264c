#include "core/guard.h"

#include <string.h>

#include "core/sql.h"
#include "core/token.h"
#include "registry.h"

static const char *registered_name(token t) {
    t = token_unquoted(t);
    if (sqlite3_strnicmp(t.text, "waste_", 6) != 0) return NULL;
    const char *name;
    for (size_t i = 0; (name = registry_name(i)) && !token_is(t, name);) i++;
    return name;
}

// The name of ours that a CREATE statement calls, or NULL.
static const char *find_call(const char *sql) {
    token kind = token_after(token_after((token){sql, 0}));
    if (token_is(kind, "VIEW") || token_is(kind, "TRIGGER")) return NULL;
    bool is_virtual = token_is(kind, "VIRTUAL");
    for (token before = kind, t = token_after(kind); t.size; before = t, t = token_after(t)) {
        const char *name = registered_name(t);
        if (!name) continue;
        // SQLite will not create a table USING a module of ours, but connects one that it finds.
        if (is_virtual && (token_is(before, "=") || token_is(before, "USING"))) return name;
        bool names_table =
            token_is(before, "TABLE") || token_is(before, "REFERENCES") || token_is(before, "ON");
        if (!names_table && token_is(token_after(t), "(")) return name;
    }
    return NULL;
}

static bool check_database(call *c, const char *database) {
    char *sql = sqlite3_mprintf("SELECT name, sql FROM \"%w\".sqlite_schema", database);
    if (!sql) return fail_memory(&c->error);
    sqlite3_stmt *objects = sql_prepare_on(c, c->db, sql);
    const char *called = NULL;
    while (!called && sql_step(c, objects)) called = find_call(sql_string(c, objects, 1));
    if (called)
        error_set(&c->error, WASTE_INVALID,
                  "unsafe use of %s() in the definition of %s.%s: a database may not call waste "
                  "from its schema, and all calls are refused until that is dropped",
                  called, database, sql_string(c, objects, 0));
    sqlite3_finalize(objects);
    sqlite3_free(sql);
    return !called && sql_ok(c);
}

// Not cached between statements: a schema version can repeat after ROLLBACK, DETACH or a restore.
bool guard_check(call *c) {
    const char *database;
    for (int i = 0; (database = sqlite3_db_name(c->db, i)); i++)
        if (strcmp(database, "temp") != 0 && !check_database(c, database)) return false;
    return true;
}
