// The parts of file.h that are the same on every system.
#include <errno.h>
#include <string.h>

#include "os/file.h"

void error_from_system(waste_error *error, const char *action, const char *path) {
    error_set(error, errno == ENOMEM ? WASTE_NO_MEMORY : WASTE_IO, "cannot %s %s: %s", action, path,
              strerror(errno));
}

static bool append_contents(os_file *file, size_t size, buffer *contents, waste_error *error) {
    size_t before = contents->size;
    void *room = buffer_extend(contents, size);
    if (!room) return fail_memory(error);
    if (file_read(file, 0, size, size, room, error)) return true;
    buffer_truncate(contents, before);
    return false;
}

bool file_read_all(const char *path, size_t limit, buffer *contents, waste_error *error) {
    os_file *file = file_open(path, false, error);
    file_status status;
    bool ok = file && file_stat(file, &status, error);
    if (ok && (uint64_t)status.bytes > limit)
        ok = fail(error, WASTE_DAMAGED, "%s has %lld bytes, and the limit is %llu", path,
                  (long long)status.bytes, (unsigned long long)limit);
    ok = ok && append_contents(file, (size_t)status.bytes, contents, error);
    file_close(file);
    return ok;
}

bool file_exists(const char *path) {
    file_status status;
    waste_error ignored;
    return path_stat(path, &status, &ignored) && status.kind != PATH_MISSING;
}

char *path_join(const char *folder, const char *name) {
    buffer path = {0};
    size_t length = strlen(folder);
    buffer_format(&path, "%s%s%s", folder, length && folder[length - 1] != '/' ? "/" : "", name);
    return path.data;
}
