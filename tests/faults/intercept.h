// Stands between the library and the system, by the linker's --wrap and SQLite's own hooks, to
// count what the library holds and to fail any call that it makes.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    FAULT_ALLOCATION,
    FAULT_SQLITE_ALLOCATION,
    FAULT_READ,   // also opening, listing and examining
    FAULT_WRITE,  // also creating, syncing, renaming and removing
    FAULT_THREAD,
    FAULT_KINDS
} fault_kind;

// Says whether the call that returns to `site` is to fail. Any thread may ask.
typedef bool fault_judge(fault_kind kind, const void *site);

// Comes before any other use of SQLite. With a NULL judge nothing fails.
void intercept_start(fault_judge *judge);

typedef struct {
    int64_t heap_bytes, mapped_bytes, sqlite_bytes, threads, descriptors;
} holdings;

int entries_in(const char *folder);
holdings holdings_now(void);
// Prints both if they differ.
bool holdings_equal(holdings before, holdings after);
