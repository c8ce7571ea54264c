// Files on POSIX systems.
#include "os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"

struct os_file {
    int descriptor;
    atomic_bool direct;
    char path[];
};

static bool set_direct(int descriptor, bool direct) {
#ifdef O_DIRECT
    return fcntl(descriptor, F_SETFL, direct ? O_DIRECT : 0) == 0;
#else
    (void)descriptor;
    return !direct;
#endif
}

static file_status status_of(const struct stat *facts) {
    path_kind other = S_ISDIR(facts->st_mode) ? PATH_FOLDER : PATH_OTHER;
    // Unsigned, since a file may claim any date.
    uint64_t modified = (uint64_t)facts->st_mtim.tv_sec * 1000000000 + facts->st_mtim.tv_nsec;
    return (file_status){S_ISREG(facts->st_mode) ? PATH_FILE : other, facts->st_size,
                         (int64_t)modified};
}

bool file_stat(const os_file *file, file_status *status, waste_error *error) {
    struct stat facts;
    if (fstat(file->descriptor, &facts)) return fail_system(error, "examine", file->path);
    *status = status_of(&facts);
    return true;
}

bool path_stat(const char *path, file_status *status, waste_error *error) {
    struct stat facts;
    *status = (file_status){.kind = PATH_MISSING};
    if (stat(path, &facts))
        return errno == ENOENT || errno == ENOTDIR || fail_system(error, "examine", path);
    *status = status_of(&facts);
    return true;
}

static bool open_regular(os_file *file, waste_error *error) {
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    do file->descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    while (file->descriptor < 0 && errno == EINTR);
    if (file->descriptor < 0) return fail_system(error, "open", file->path);
    file_status status;
    if (!file_stat(file, &status, error)) return false;
    if (status.kind != PATH_FILE)
        return fail(error, WASTE_IO, "cannot open %s: not a regular file", file->path);
    return fcntl(file->descriptor, F_SETFL, 0) == 0 || fail_system(error, "open", file->path);
}

os_file *file_open(const char *path, bool direct, waste_error *error) {
    size_t path_size = strlen(path) + 1;
    os_file *file = malloc(sizeof *file + path_size);
    if (!file) {
        (void)fail_memory(error);
        return NULL;
    }
    memcpy(file->path, path, path_size);
    if (!open_regular(file, error)) {
        file_close(file);
        return NULL;
    }
    atomic_init(&file->direct, direct && set_direct(file->descriptor, true));
    return file;
}

void file_close(os_file *file) {
    if (file && file->descriptor >= 0) close(file->descriptor);
    free(file);
}

bool file_is_direct(const os_file *file) {
    return atomic_load(&file->direct);
}

bool file_read(os_file *file, int64_t offset, size_t needed, size_t size, void *destination,
               waste_error *error) {
    for (size_t done = 0; done < needed;) {
        bool direct = file_is_direct(file);
        ssize_t got = pread(file->descriptor, (char *)destination + done, MIN(size - done, GIB),
                            offset + (int64_t)done);
        if (got > 0) {
            // After a short read, going back to a boundary keeps the next one direct.
            bool resumes = direct && got >= FILE_ALIGNMENT && done + got < needed;
            done += resumes ? got - got % FILE_ALIGNMENT : got;
        } else if (got == 0) {
            return fail(error, WASTE_DAMAGED, "%s is truncated: it ends before byte %lld",
                        file->path, (long long)offset + (long long)needed);
        } else if (errno == EINVAL && direct && set_direct(file->descriptor, false)) {
            // Some file systems accept the flag and then refuse the reads.
            atomic_store(&file->direct, false);
        } else if (errno != EINTR) {
            return fail_system(error, "read", file->path);
        }
    }
    return true;
}

void file_will_need(os_file *file, int64_t offset, size_t size) {
#ifdef POSIX_FADV_WILLNEED
    if (!file_is_direct(file))
        posix_fadvise(file->descriptor, offset, (off_t)size, POSIX_FADV_WILLNEED);
#else
    (void)file, (void)offset, (void)size;
#endif
}

char *path_absolute(const char *path, waste_error *error) {
    char *absolute = realpath(path, NULL);
    if (!absolute) error_from_system(error, "open", path);
    return absolute;
}

bool folder_list(const char *folder, buffer *names, waste_error *error) {
    DIR *listing = opendir(folder);
    if (!listing) return fail_system(error, "list", folder);
    const struct dirent *entry;
    for (errno = 0; (entry = readdir(listing)); errno = 0)
        if (entry->d_name[0] != '.') buffer_append(names, entry->d_name, strlen(entry->d_name) + 1);
    bool listed = errno == 0 || fail_system(error, "list", folder);
    closedir(listing);
    return listed && (!names->failed || fail_memory(error));
}
