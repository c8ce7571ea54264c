// Writing files and folders. Paths are UTF-8, and every error names its path.
#pragma once

#include "os/file.h"

typedef struct os_output os_output;

// Creates the file if need be, and keeps what it holds. Does not follow a link.
os_output *output_open(const char *path, waste_error *error);
void output_close(os_output *output);
const char *output_path(const os_output *output);

// Safe from many threads at once. Any gap before `offset` reads as zeros.
bool output_write(os_output *output, int64_t offset, const void *bytes, size_t size,
                  waste_error *error);
bool output_resize(os_output *output, int64_t bytes, waste_error *error);
// Returns once what was written would survive a power cut.
bool output_sync(os_output *output, waste_error *error);
// Excludes all other holders, in this process too, until the file is closed or the process ends.
// Does not wait: `*busy` tells that another has it.
bool output_lock(os_output *output, bool *busy, waste_error *error);

// Replaces `to` in one step.
bool path_rename(const char *from, const char *to, waste_error *error);
// Removes a file or an empty folder, if it is there.
bool path_remove(const char *path, waste_error *error);

// Succeeds if the path exists already.
bool folder_make(const char *path, waste_error *error);
// As output_sync(), for the folder's names.
bool folder_sync(const char *path, waste_error *error);
// What this user may still write there. INT64_MAX if the file system does not say.
int64_t folder_free_bytes(const char *path);
