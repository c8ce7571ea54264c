#include "cli/core/interrupt.h"

#include <signal.h>

#include "os/thread.h"

static atomic_int seen;
static _Atomic(sqlite3 *) target;

static void notice(int number) {
    seen = number;
    sqlite3 *db = target;
    if (db) sqlite3_interrupt(db);
}

void interrupt_catch(sqlite3 *db) {
    target = db;
    seen = 0;
    // Without SA_RESTART, a read that waits for the user returns.
    struct sigaction action = {.sa_handler = notice, .sa_flags = SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

void interrupt_release(void) {
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
}

int interrupt_seen(void) {
    return seen;
}

bool interrupt_check(waste_error *error) {
    return !seen || fail(error, WASTE_CANCELLED, "interrupted");
}

bool interrupt_sleep(double seconds, waste_error *error) {
    enum { NAP_MILLISECONDS = 20 };
    for (double end = clock_seconds() + seconds; !seen && clock_seconds() < end;)
        sqlite3_sleep(NAP_MILLISECONDS);
    return interrupt_check(error);
}
