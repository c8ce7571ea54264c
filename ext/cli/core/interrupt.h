// Ctrl-C and SIGTERM. The first stops the work in good order; a second ends the process.
#pragma once

#include "base/error.h"
#include "waste_sqlite.h"

// Starts to catch them, and forgets any seen so far. They interrupt `db`, which may be NULL.
void interrupt_catch(sqlite3 *db);
// Lets them end the process again.
void interrupt_release(void);
// The signal that came, or 0.
int interrupt_seen(void);
// Fails with WASTE_CANCELLED once one has come.
bool interrupt_check(waste_error *error);
// Sleeps, but not past an interrupt.
bool interrupt_sleep(double seconds, waste_error *error);
