// Reading files. Paths are UTF-8, and every error names its path.
#pragma once

#include "base/buffer.h"

enum { FILE_ALIGNMENT = 4096 };

typedef enum { PATH_MISSING, PATH_FILE, PATH_FOLDER, PATH_OTHER } path_kind;

typedef struct {
    path_kind kind;
    int64_t bytes;
    int64_t modified;  // nanoseconds since 1970
} file_status;

typedef struct os_file os_file;

// With `direct`, reads bypass the page cache for as long as the file system allows it.
os_file *file_open(const char *path, bool direct, waste_error *error);
void file_close(os_file *file);
bool file_is_direct(const os_file *file);
// Of the open file, whatever its path leads to by now.
bool file_stat(const os_file *file, file_status *status, waste_error *error);

// Reads at least `needed` and at most `size` bytes; the file ending before `needed` is an error.
// On a file opened as direct, offset, size and destination are multiples of FILE_ALIGNMENT.
// Safe from many threads at once.
bool file_read(os_file *file, int64_t offset, size_t needed, size_t size, void *destination,
               waste_error *error);

// A hint to start reading a range into the page cache. It does nothing for a direct file.
void file_will_need(os_file *file, int64_t offset, size_t size);

// Appends a whole file, refusing one of more than `limit` bytes.
bool file_read_all(const char *path, size_t limit, buffer *contents, waste_error *error);
bool file_exists(const char *path);

// Follows links. A path that leads nowhere is PATH_MISSING, not an error.
bool path_stat(const char *path, file_status *status, waste_error *error);
// From malloc(), with links resolved. The path must exist.
char *path_absolute(const char *path, waste_error *error);
// Appends the names in a folder, each with its NUL, in no fixed order and without hidden ones.
bool folder_list(const char *folder, buffer *names, waste_error *error);

// From malloc(), or NULL.
char *path_join(const char *folder, const char *name);

// Fails with the system's last error, as in "cannot <action> <path>: <reason>".
void error_from_system(waste_error *error, const char *action, const char *path);
#define fail_system(...) (error_from_system(__VA_ARGS__), false)
