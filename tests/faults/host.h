// A program's use of SQLite, with the extension linked in.
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

#include "../unit/check.h"
#include "base/numbers.h"

typedef struct {
    int code;
    char text[8192];  // the rows, or else the error's message
} outcome;

// Has the SQL function tiny(name), which gives the folder of a test model.
sqlite3 *host_open(const char *path);
void host_close(sqlite3 *db);
void host_define(sqlite3 *db, const char *name,
                 void (*run)(sqlite3_context *, int, sqlite3_value **));

// Runs every statement of a script, up to the first error.
outcome host_try(sqlite3 *db, const char *script);
// Formats the script as sqlite3_snprintf() does, and fails the test on an error.
outcome host_run(sqlite3 *db, const char *format, ...);

// Prints both if they differ.
bool outcomes_equal(const outcome *expected, const outcome *got);

typedef struct {
    char bytes[1 << 20];
    size_t size;
} contents;

void read_contents(const char *path, contents *c);
