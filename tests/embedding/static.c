// The extension, linked into a program.
//
//     cc static.c $(pkg-config --cflags --libs waste sqlite3) -o static
//     ./static MODEL 'What is the capital of Italy?'
#include <stdio.h>
#include <waste_sqlite.h>

// Runs `sql` with one parameter, and prints its one value.
static int show(sqlite3 *db, const char *sql, const char *parameter) {
    sqlite3_stmt *query;
    int code = sqlite3_prepare_v2(db, sql, -1, &query, NULL);
    if (code != SQLITE_OK) return code;
    sqlite3_bind_text(query, 1, parameter, -1, SQLITE_STATIC);
    if (sqlite3_step(query) == SQLITE_ROW) puts((const char *)sqlite3_column_text(query, 0));
    return sqlite3_finalize(query);
}

int main(int argc, char **argv) {
    if (argc != 3) return fprintf(stderr, "usage: %s MODEL PROMPT\n", argv[0]), 2;
    sqlite3_auto_extension((void (*)(void))sqlite3_waste_init);

    sqlite3 *db;
    int code = sqlite3_open(":memory:", &db);
    if (code == SQLITE_OK) code = show(db, "SELECT waste_attach(?)", argv[1]);
    if (code == SQLITE_OK)
        code = show(db, "SELECT waste_generate(?, json_object('max_tokens', 16))", argv[2]);
    if (code != SQLITE_OK) fprintf(stderr, "%s\n", sqlite3_errmsg(db));
    sqlite3_close(db);
    return code != SQLITE_OK;
}
