#include "core/guard.h"

#include <string.h>

#include "core/sql.h"
#include "registry.h"

// SQL is split exactly where SQLite splits it, or a call could hide in what we took for a string.
typedef struct {
    const char *text;
    size_t size;  // 0 at the end
} token;

static const char QUOTES[] = "'\"`[";

static bool is_word_byte(char byte) {
    return (unsigned char)byte >= 0x80 || byte == '_' || byte == '$' ||
           (byte >= '0' && byte <= '9') || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

static const char *skip_past(const char *at, const char *end) {
    const char *found = strstr(at, end);
    return found ? found + strlen(end) : at + strlen(at);
}

static const char *skip_blanks(const char *at) {
    for (;;) {
        at += strspn(at, " \t\n\v\f\r");
        if (strncmp(at, "\xEF\xBB\xBF", 3) == 0)
            at += 3;
        else if (strncmp(at, "--", 2) == 0)
            at = skip_past(at, "\n");
        else if (strncmp(at, "/*", 2) == 0)
            at = skip_past(at + 2, "*/");
        else
            return at;
    }
}

// A parameter may end in brackets that hold anything, as in Tcl: $name(it's).
static const char *skip_parameter(const char *at) {
    for (at++; is_word_byte(*at) || *at == ':';) at++;
    return *at == '(' ? skip_past(at, ")") : at;
}

static token token_after(token previous) {
    const char *start = skip_blanks(previous.text + previous.size), *end = start;
    if (!*start) return (token){start, 0};
    if (strchr(QUOTES, *start))
        end = skip_past(start + 1, (char[]){*start == '[' ? ']' : *start, '\0'});
    else if (strchr("$@:#", *start))
        end = skip_parameter(start);
    else
        while (is_word_byte(*end)) end++;
    return (token){start, end > start ? (size_t)(end - start) : 1};
}

static bool token_is(token t, const char *word) {
    return t.size == strlen(word) && sqlite3_strnicmp(t.text, word, (int)t.size) == 0;
}

static const char *registered_name(token t) {
    if (t.size >= 2 && strchr(QUOTES, *t.text)) t = (token){t.text + 1, t.size - 2};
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
