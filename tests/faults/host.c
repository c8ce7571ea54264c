#include "host.h"

#include <stdarg.h>
#include <string.h>

#include "waste_sqlite.h"

static void tiny(sqlite3_context *context, int count, sqlite3_value **name) {
    (void)count;
    const char *shelf = getenv("WASTE_TEST_MODELS"), *text = (void *)sqlite3_value_text(*name);
    if (!text) return sqlite3_result_error_nomem(context);
    char path[1024];
    snprintf(path, sizeof path, "%s/%s", shelf ? shelf : "build/models/tiny", text);
    sqlite3_result_text(context, path, -1, SQLITE_TRANSIENT);
}

void host_define(sqlite3 *db, const char *name,
                 void (*run)(sqlite3_context *, int, sqlite3_value **)) {
    CHECK(sqlite3_create_function(db, name, -1, SQLITE_UTF8, NULL, run, NULL, NULL) == SQLITE_OK);
}

sqlite3 *host_open(const char *path) {
    sqlite3 *db;
    CHECK(sqlite3_auto_extension((void (*)(void))sqlite3_waste_init) == SQLITE_OK);
    CHECK(sqlite3_open(path, &db) == SQLITE_OK);
    host_define(db, "tiny", tiny);
    sqlite3_busy_timeout(db, 60000);
    host_run(db, "PRAGMA synchronous = OFF");
    return db;
}

void host_close(sqlite3 *db) {
    CHECK(sqlite3_close(db) == SQLITE_OK);
}

static int add_row(void *argument, int count, char **values, char **names) {
    (void)names;
    outcome *result = argument;
    for (int i = 0; i < count; i++) {
        size_t used = strlen(result->text), room = sizeof result->text - used;
        CHECK(snprintf(result->text + used, room, "%s%c", values[i] ? values[i] : "NULL",
                       i + 1 < count ? '|' : '\n') < (int)room);
    }
    return 0;
}

outcome host_try(sqlite3 *db, const char *script) {
    outcome result = {0};
    result.code = sqlite3_exec(db, script, add_row, &result, NULL);
    if (result.code) snprintf(result.text, sizeof result.text, "%s", sqlite3_errmsg(db));
    return result;
}

outcome host_run(sqlite3 *db, const char *format, ...) {
    char script[4096];
    va_list arguments;
    va_start(arguments, format);
    sqlite3_vsnprintf(sizeof script, script, format, arguments);
    va_end(arguments);
    outcome result = host_try(db, script);
    if (result.code) fprintf(stderr, "%s\n%s\n", script, result.text);
    CHECK(result.code == SQLITE_OK);
    return result;
}

bool outcomes_equal(const outcome *expected, const outcome *got) {
    if (expected->code == got->code && strcmp(expected->text, got->text) == 0) return true;
    fprintf(stderr, "expected (%d) %s\ngot (%d) %s\n", expected->code, expected->text, got->code,
            got->text);
    return false;
}

void read_contents(const char *path, contents *c) {
    FILE *file = fopen(path, "rb");
    CHECK(file && (c->size = fread(c->bytes, 1, sizeof c->bytes, file)) < sizeof c->bytes);
    fclose(file);
}
