// Writing on Linux and macOS.
#include "os/writing.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/numbers.h"
#include "os/system.h"

// Repeats a system call that a signal interrupts.
#define PERSIST(result, call)                                                                      \
    do (result) = (call);                                                                          \
    while ((result) < 0 && errno == EINTR)

bool system_create(os_output *output) {
    PERSIST(output->descriptor,
            open(output->path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC | O_NOCTTY, 0666));
    return output->descriptor >= 0;
}

void system_close_output(os_output *output) {
    close(output->descriptor);
}

size_t system_write(os_output *output, int64_t offset, const void *bytes, size_t size) {
    ssize_t written;
    PERSIST(written, pwrite(output->descriptor, bytes, size, offset));
    if (written == 0) errno = ENOSPC;
    return MAX(written, 0);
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
