// What the sweep runs. Each script gives the same rows when it is run again after an error.
#pragma once

#include "host.h"

typedef struct {
    const char *name;
    const char *stored;  // makes the database that each trial starts from
    const char *warm;    // run on the trial's connection before anything is failed
    const char *script;
} scenario;

// The last has no name.
extern const scenario SCENARIOS[];

// Adds the SQL functions that the scripts use. They convert into the folder `target`.
void scenarios_equip(sqlite3 *db, const char *target);
