// A progress bar for a long SQL call, drawn from what a second connection can see of it.
#pragma once

#include "cli/core/database.h"

typedef struct {
    const char *path;  // of the database to look in
    const char *sql;   // gives the share that is done, the amount in words, and the seconds left
    values arguments;
    database onlooker;
    waste_error ignored;
} watch;

// For the calls that report to waste_progress.
watch watch_of_process(void);
void watch_start(database *db, watch *w);
void watch_stop(database *db, watch *w);
