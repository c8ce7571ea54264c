// The parts of file.h that are the same on every system.
#include "os/file.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "os/system.h"

static bool open_regular(os_file *file, waste_error *error) {
    file_status status;
    if (!system_open(file, error) || !file_stat(file, &status, error)) return false;
    return status.kind == PATH_FILE ||
           fail(error, WASTE_IO, "cannot open %s: not a regular file", file->path);
}

os_file *file_open(const char *path, bool direct, waste_error *error) {
    size_t path_size = strlen(path) + 1;
    os_file *file = calloc(1, sizeof *file + path_size);
    if (!file) return (void)fail_memory(error), NULL;
    memcpy(file->path, path, path_size);
    if (!open_regular(file, error)) {
        file_close(file);
        return NULL;
    }
    atomic_init(&file->direct, direct && system_set_direct(file->system, true));
    return file;
}

void file_close(os_file *file) {
    if (!file) return;
    if (file->system) system_close(file->system);
    free(file->system);
    free(file);
}

bool file_is_direct(const os_file *file) {
    return atomic_load(&file->direct);
}

bool file_read(os_file *file, int64_t offset, size_t needed, size_t size, void *destination,
               waste_error *error) {
    for (size_t done = 0; done < needed;) {
        bool direct = file_is_direct(file);
        int64_t got = system_read(file->system, direct, offset + (int64_t)done,
                                  MIN(size - done, GIB), (char *)destination + done);
        if (got > 0) {
            // After a short read, going back to a boundary keeps the next one direct.
            bool resumes = direct && got >= FILE_ALIGNMENT && done + got < needed;
            done += resumes ? got - got % FILE_ALIGNMENT : got;
        } else if (got == 0) {
            return fail(error, WASTE_DAMAGED, "%s is truncated: it ends before byte %lld",
                        file->path, (long long)offset + (long long)needed);
        } else if (got == READ_REFUSED && system_set_direct(file->system, false)) {
            // Some file systems accept the flag and then refuse the reads.
            atomic_store(&file->direct, false);
        } else if (got != READ_INTERRUPTED) {
            return fail_system(error, "read", file->path);
        }
    }
    return true;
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
