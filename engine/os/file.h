// Reading files. Paths are UTF-8, and every error names its path.
#pragma once

#include "base/buffer.h"

enum { FILE_ALIGNMENT = 4096 };

typedef struct os_file os_file;

// With `direct`, reads bypass the page cache for as long as the file system allows it.
os_file *file_open(const char *path, bool direct, waste_error *error);
void file_close(os_file *file);
bool file_is_direct(const os_file *file);

// Reads at least `needed` and at most `size` bytes; the file ending before `needed` is an error.
// On a file opened as direct, offset, size and destination are multiples of FILE_ALIGNMENT.
// Safe from many threads at once.
bool file_read(os_file *file, int64_t offset, size_t needed, size_t size, void *destination,
               waste_error *error);

// Appends a whole file, refusing one of more than `limit` bytes.
bool file_read_all(const char *path, size_t limit, buffer *contents, waste_error *error);
bool file_exists(const char *path);

// From malloc(), or NULL.
char *path_join(const char *folder, const char *name);
