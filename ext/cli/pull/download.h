// One file's way into the folder. It has a hidden name until its length and hash are right.
#pragma once

#include "cli/pull/listing.h"

typedef struct {
    hub *hub;
    const listing *listing;
    const char *folder;
    bool may_replace;
    // For the progress bar.
    double total_bytes, finished_bytes, fetched_bytes, fetch_seconds;
} downloads;

// How much more space the file will take. Fails if another file stands in its place.
bool download_measure(const downloads *all, const remote_file *file, int64_t *bytes,
                      waste_error *error);
bool download_file(downloads *all, const remote_file *file, waste_error *error);
