// Windows takes UTF-16 paths, and long ones only in a form of its own.
#pragma once

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include "os/system.h"

// From malloc(): absolute, and in the form that has no limit of 260 characters. On failure it gives
// NULL and sets the last error, as the system's own functions do.
wchar_t *wide_path(const char *path);

// CreateFileW(), leaving others as free to write, rename and delete as they are elsewhere.
// It also opens folders.
HANDLE open_path(const char *path, DWORD access, DWORD disposition, DWORD flags);
enum { SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE };

// free(), keeping the last error.
void free_quietly(void *memory);

// By the last error.
static inline bool path_was_missing(void) {
    return GetLastError() == ERROR_FILE_NOT_FOUND || GetLastError() == ERROR_PATH_NOT_FOUND;
}

static inline OVERLAPPED request_at(int64_t offset) {
    return (OVERLAPPED){.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
}
