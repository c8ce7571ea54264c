// Writing on POSIX systems.
#include "os/writing.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/numbers.h"

struct os_output {
    int descriptor;
    char path[];
};

// Repeats a system call that a signal interrupts.
#define PERSIST(result, call)                                                                      \
    do (result) = (call);                                                                          \
    while ((result) < 0 && errno == EINTR)

os_output *output_open(const char *path, waste_error *error) {
    size_t path_size = strlen(path) + 1;
    os_output *output = malloc(sizeof *output + path_size);
    if (!output) return (void)fail_memory(error), NULL;
    memcpy(output->path, path, path_size);
    PERSIST(output->descriptor,
            open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC | O_NOCTTY, 0666));
    if (output->descriptor >= 0) return output;
    error_from_system(error, "create", path);
    free(output);
    return NULL;
}

void output_close(os_output *output) {
    if (output) close(output->descriptor);
    free(output);
}

const char *output_path(const os_output *output) {
    return output->path;
}

bool output_write(os_output *output, int64_t offset, const void *bytes, size_t size,
                  waste_error *error) {
    for (size_t done = 0; done < size;) {
        ssize_t written;
        PERSIST(written, pwrite(output->descriptor, (const char *)bytes + done,
                                MIN(size - done, GIB), offset + (int64_t)done));
        if (written == 0) errno = ENOSPC;
        if (written <= 0) return fail_system(error, "write", output->path);
        done += written;
    }
    return true;
}

bool output_resize(os_output *output, int64_t bytes, waste_error *error) {
    int result;
    PERSIST(result, ftruncate(output->descriptor, bytes));
    return result == 0 || fail_system(error, "write", output->path);
}

// Some file systems cannot sync, and say so with EINVAL.
static bool sync_descriptor(int descriptor, const char *path, waste_error *error) {
#ifdef F_FULLFSYNC
    if (fcntl(descriptor, F_FULLFSYNC) == 0) return true;  // macOS's fsync() stops at the drive
#endif
    int result;
    PERSIST(result, fsync(descriptor));
    return result == 0 || errno == EINVAL || fail_system(error, "write", path);
}

bool output_sync(os_output *output, waste_error *error) {
    return sync_descriptor(output->descriptor, output->path, error);
}

bool output_lock(os_output *output, bool *busy, waste_error *error) {
    int result;
    PERSIST(result, flock(output->descriptor, LOCK_EX | LOCK_NB));
    *busy = result < 0 && errno == EWOULDBLOCK;
    return result == 0 || *busy || fail_system(error, "lock", output->path);
}

bool path_rename(const char *from, const char *to, waste_error *error) {
    return rename(from, to) == 0 || fail_system(error, "rename", from);
}

bool path_remove(const char *path, waste_error *error) {
    return remove(path) == 0 || errno == ENOENT || fail_system(error, "remove", path);
}

bool folder_make(const char *path, waste_error *error) {
    return mkdir(path, 0777) == 0 || errno == EEXIST || fail_system(error, "create", path);
}

bool folder_sync(const char *path, waste_error *error) {
    int descriptor;
    PERSIST(descriptor, open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (descriptor < 0) return fail_system(error, "open", path);
    bool synced = sync_descriptor(descriptor, path, error);
    close(descriptor);
    return synced;
}

int64_t folder_free_bytes(const char *path) {
    struct statvfs facts;
    if (statvfs(path, &facts) || facts.f_blocks == 0) return INT64_MAX;
    return (int64_t)fmin((double)facts.f_bavail * (double)facts.f_frsize, 0x1p62);
}
