// A temporary folder for a test's files, removed when the test exits.
#pragma once

#include <ftw.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check.h"

static char scratch_folder[] = "/tmp/waste-test-XXXXXX";

#ifdef _WIN32
#define mkdir(path, mode) mkdir(path)
#define mkdtemp(name) (mkdir("/tmp", 0), mktemp(name) && mkdir(name, 0) == 0)
#endif

static inline int scratch_remove_entry(const char *path, const struct stat *facts, int kind,
                                       struct FTW *walk) {
    (void)facts, (void)kind, (void)walk;
    return remove(path) && rmdir(path);
}

static inline void scratch_remove(void) {
    nftw(scratch_folder, scratch_remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

// Valid until the next call. The folders that lead to it are made.
static inline const char *scratch_path(const char *name) {
    static char path[1024];
    if (!path[0]) CHECK(mkdtemp(scratch_folder) && atexit(scratch_remove) == 0);
    snprintf(path, sizeof path, "%s/%s", scratch_folder, name);
    for (char *slash = path + strlen(scratch_folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    return path;
}

static inline const char *scratch_write(const char *name, const void *bytes, size_t size) {
    const char *path = scratch_path(name);
    FILE *file = fopen(path, "wb");
    CHECK(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
    return path;
}
