#include "cli/core/watch.h"

#include <unistd.h>

#include "cli/core/terminal.h"

// A waiting call runs a few instructions now and then, to notice interrupts.
enum { INSTRUCTIONS_PER_LOOK = 16 };

watch watch_of_process(void) {
    return (watch){.path = ":memory:",
                   .sql = "SELECT 1.0 * done / total, operation, seconds_left FROM waste_progress"};
}

static int look(void *context) {
    watch *w = context;
    if (!progress_is_due()) return 0;
    w->ignored.status = WASTE_OK;
    sqlite3_stmt *row = database_query(&w->onlooker, w->sql, w->arguments);
    if (database_step(&w->onlooker, row))
        progress_show(sqlite3_column_double(row, 0), column_string(row, 1),
                      sqlite3_column_double(row, 2));
    sqlite3_finalize(row);
    return 0;
}

void watch_start(database *db, watch *w) {
    if (terminal_is_quiet() || !isatty(STDERR_FILENO) ||
        !database_open(&w->onlooker, w->path, SQLITE_OPEN_READONLY, &w->ignored))
        return;
    sqlite3_busy_handler(w->onlooker.handle, NULL, NULL);  // the lock may be this thread's own
    sqlite3_progress_handler(db->handle, INSTRUCTIONS_PER_LOOK, look, w);
}

void watch_stop(database *db, watch *w) {
    sqlite3_progress_handler(db->handle, 0, NULL, NULL);
    database_close(&w->onlooker);
    progress_clear();
}
