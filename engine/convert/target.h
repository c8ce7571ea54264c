// The folder that a conversion writes, and the journal that lets it resume.
//
// A file is written as NAME.tmp, synced and renamed, so one under its own name is whole. The
// journal is there from the first moment to the last, and is also the lock. It holds a digest of
// the source and the settings, and then the checksum of each trunk tensor that is safely on disk.
#pragma once

#include "os/writing.h"

typedef struct {
    char *path;  // absolute
    os_output *journal;
    uint64_t digest;
    buffer checksums;  // of uint32_t
    size_t recorded;   // how many of them the journal has
    bool made;         // the folder did not exist
    bool resumed;
} target;

// Takes a folder that is new, empty, or left by a conversion with the same digest. Pair with
// target_close() either way.
bool target_open(target *t, const char *path, uint64_t digest, waste_error *error);
// Removes a folder in which nothing was begun.
void target_close(target *t);

// The size of a file under its own name or, with `unfinished`, under either. 0 if it is absent.
int64_t target_size(const target *t, const char *name, bool unfinished);
// Removes NAME.tmp.
bool target_discard(const target *t, const char *name, waste_error *error);

// Opens NAME.tmp, with what it or NAME held.
os_output *target_begin(const target *t, const char *name, waste_error *error);
// Gives the file its size and its name. Closes it either way.
bool target_commit(const target *t, os_output *file, int64_t bytes, waste_error *error);
bool target_put(const target *t, const char *name, const buffer *contents, waste_error *error);

static inline uint32_t *target_checksums(const target *t) {
    return (uint32_t *)t->checksums.data;
}

static inline int target_checksum_count(const target *t) {
    return (int)(t->checksums.size / sizeof(uint32_t));
}

// Forgets all but the first `count` checksums.
bool target_rewind(target *t, int count, waste_error *error);
// Adds the new checksums to the journal. What they cover must be synced.
bool target_record(target *t, waste_error *error);
// Removes the journal, once the manifest is written.
bool target_finish(target *t, waste_error *error);
