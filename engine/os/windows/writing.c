// Writing on Windows.
#include "os/writing.h"

#include "base/numbers.h"
#include "os/windows/path.h"

// Not overlapped: writes land in the cache, so threads lose little by taking turns.
bool system_create(os_output *output) {
    output->handle = open_path(output->path, GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS,
                               FILE_FLAG_OPEN_REPARSE_POINT);
    return output->handle != INVALID_HANDLE_VALUE;
}

void system_close_output(os_output *output) {
    CloseHandle(output->handle);
}

size_t system_write(os_output *output, int64_t offset, const void *bytes, size_t size) {
    OVERLAPPED request = request_at(offset);
    DWORD written;
    return WriteFile(output->handle, bytes, (DWORD)size, &written, &request) ? written : 0;
}

bool output_resize(os_output *output, int64_t bytes, waste_error *error) {
    FILE_END_OF_FILE_INFO end = {.EndOfFile.QuadPart = bytes};
    return SetFileInformationByHandle(output->handle, FileEndOfFileInfo, &end, sizeof end) ||
           fail_system(error, "write", output->path);
}

bool output_sync(os_output *output, waste_error *error) {
    return FlushFileBuffers(output->handle) || fail_system(error, "write", output->path);
}

// A lock here also keeps readers out, so it is on a byte that no file reaches.
bool output_lock(os_output *output, bool *busy, waste_error *error) {
    OVERLAPPED request = request_at(INT64_MAX / 2);
    bool locked = LockFileEx(output->handle, LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY, 0,
                             1, 0, &request);
    *busy = !locked && GetLastError() == ERROR_LOCK_VIOLATION;
    return locked || *busy || fail_system(error, "lock", output->path);
}

bool path_rename(const char *from, const char *to, waste_error *error) {
    wchar_t *source = wide_path(from), *target = source ? wide_path(to) : NULL;
    bool moved =
        target && MoveFileExW(source, target, MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH);
    free_quietly(source);
    free_quietly(target);
    return moved || fail_system(error, "rename", from);
}

bool path_remove(const char *path, waste_error *error) {
    wchar_t *wide = wide_path(path);
    DWORD attributes = wide ? GetFileAttributesW(wide) : INVALID_FILE_ATTRIBUTES;
    bool removed = attributes != INVALID_FILE_ATTRIBUTES &&
                   (attributes & FILE_ATTRIBUTE_DIRECTORY ? RemoveDirectoryW : DeleteFileW)(wide);
    free_quietly(wide);
    return removed || path_was_missing() || fail_system(error, "remove", path);
}

bool folder_make(const char *path, waste_error *error) {
    wchar_t *wide = wide_path(path);
    bool made = wide && CreateDirectoryW(wide, NULL);
    free_quietly(wide);
    return made || GetLastError() == ERROR_ALREADY_EXISTS || fail_system(error, "create", path);
}

// There is no such call. Renames are written through instead.
bool folder_sync(const char *path, waste_error *error) {
    (void)path, (void)error;
    return true;
}

int64_t folder_free_bytes(const char *path) {
    char *inside = path_join(path, "");  // a network path must end in a separator
    wchar_t *wide = inside ? wide_path(inside) : NULL;
    ULARGE_INTEGER bytes;
    bool known = wide && GetDiskFreeSpaceExW(wide, &bytes, NULL, NULL);
    free_quietly(wide);
    free_quietly(inside);
    return known ? (int64_t)MIN(bytes.QuadPart, INT64_MAX) : INT64_MAX;
}
