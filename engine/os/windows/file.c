// Reading files on Windows.
#include <stdlib.h>

#include "os/windows/path.h"

// A handle's buffering is fixed, so a direct file has two. Both are overlapped, or the system would
// let only one thread read at a time.
struct system_file {
    HANDLE buffered, direct;
};

static bool stat_handle(HANDLE handle, const char *path, file_status *status, waste_error *error) {
    const uint64_t ticks_before_1970 = 116444736000000000;  // of 100 ns, from 1601
    *status = (file_status){.kind = PATH_OTHER};
    if (GetFileType(handle) != FILE_TYPE_DISK) return true;
    BY_HANDLE_FILE_INFORMATION facts;
    if (!GetFileInformationByHandle(handle, &facts)) return fail_system(error, "examine", path);
    FILETIME time = facts.ftLastWriteTime;
    uint64_t ticks = (uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime;
    status->kind = facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? PATH_FOLDER : PATH_FILE;
    status->bytes = (int64_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow;
    status->modified = (int64_t)((ticks - ticks_before_1970) * 100);
    return true;
}

bool file_stat(const os_file *file, file_status *status, waste_error *error) {
    return stat_handle(file->system->buffered, file->path, status, error);
}

bool path_stat(const char *path, file_status *status, waste_error *error) {
    *status = (file_status){.kind = PATH_MISSING};
    HANDLE handle = open_path(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, 0);
    if (handle == INVALID_HANDLE_VALUE)
        return path_was_missing() || fail_system(error, "examine", path);
    bool ok = stat_handle(handle, path, status, error);
    CloseHandle(handle);
    return ok;
}

bool system_open(os_file *file, waste_error *error) {
    if (!(file->system = malloc(sizeof *file->system))) return fail_memory(error);
    HANDLE handle = open_path(file->path, GENERIC_READ, OPEN_EXISTING, FILE_FLAG_OVERLAPPED);
    *file->system = (system_file){handle, INVALID_HANDLE_VALUE};
    return handle != INVALID_HANDLE_VALUE || fail_system(error, "open", file->path);
}

void system_close(system_file *file) {
    if (file->direct != INVALID_HANDLE_VALUE) CloseHandle(file->direct);
    if (file->buffered != INVALID_HANDLE_VALUE) CloseHandle(file->buffered);
}

bool system_set_direct(system_file *file, bool direct) {
    if (!direct) return true;
    file->direct = ReOpenFile(file->buffered, GENERIC_READ, SHARE_ALL,
                              FILE_FLAG_OVERLAPPED | FILE_FLAG_NO_BUFFERING);
    return file->direct != INVALID_HANDLE_VALUE;
}

int64_t system_read(system_file *file, bool direct, int64_t offset, size_t size,
                    void *destination) {
    HANDLE handle = direct ? file->direct : file->buffered;
    OVERLAPPED request = request_at(offset);
    request.hEvent = CreateEventW(NULL, TRUE, FALSE, NULL);
    if (!request.hEvent) return READ_FAILED;
    DWORD got = 0;
    bool started = ReadFile(handle, destination, (DWORD)size, NULL, &request) ||
                   GetLastError() == ERROR_IO_PENDING;
    bool done = started && GetOverlappedResult(handle, &request, &got, TRUE);
    DWORD cause = GetLastError();
    CloseHandle(request.hEvent);
    SetLastError(cause);
    if (done || cause == ERROR_HANDLE_EOF) return got;
    return direct && cause == ERROR_INVALID_PARAMETER ? READ_REFUSED : READ_FAILED;
}

// The system takes such hints only for mapped files.
void file_will_need(os_file *file, int64_t offset, size_t size) {
    (void)file, (void)offset, (void)size;
}
