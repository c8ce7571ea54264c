// Files on Linux and macOS.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/posix/posix.h"

void error_from_system(waste_error *error, const char *action, const char *path) {
    error_set(error, errno == ENOMEM ? WASTE_NO_MEMORY : WASTE_IO, "cannot %s %s: %s", action, path,
              strerror(errno));
}

static file_status status_of(const struct stat *facts) {
    path_kind other = S_ISDIR(facts->st_mode) ? PATH_FOLDER : PATH_OTHER;
    struct timespec time = posix_modified(facts);
    // Unsigned, since a file may claim any date.
    uint64_t modified = (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
    return (file_status){S_ISREG(facts->st_mode) ? PATH_FILE : other, facts->st_size,
                         (int64_t)modified};
}

bool file_stat(const os_file *file, file_status *status, waste_error *error) {
    struct stat facts;
    if (fstat(file->system->descriptor, &facts)) return fail_system(error, "examine", file->path);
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

bool system_open(os_file *file, waste_error *error) {
    if (!(file->system = malloc(sizeof *file->system))) return fail_memory(error);
    int descriptor;
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    do descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    while (descriptor < 0 && errno == EINTR);
    file->system->descriptor = descriptor;
    return (descriptor >= 0 && fcntl(descriptor, F_SETFL, 0) == 0) ||
           fail_system(error, "open", file->path);
}

void system_close(system_file *file) {
    if (file->descriptor >= 0) close(file->descriptor);
}

int64_t system_read(system_file *file, bool direct, int64_t offset, size_t size,
                    void *destination) {
    ssize_t got = pread(file->descriptor, destination, size, offset);
    if (got >= 0) return got;
    if (errno == EINTR) return READ_INTERRUPTED;
    return direct && errno == EINVAL ? READ_REFUSED : READ_FAILED;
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
