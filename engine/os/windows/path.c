#include "os/windows/path.h"

#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "base/numbers.h"

// The longest path that the system takes, with its NUL.
enum { WIDE_PATH_SIZE = 32768 };

// C:\a is \\?\C:\a in the long form, and \\server\a is \\?\UNC\server\a.
static const wchar_t LONG_LOCAL[] = L"\\\\?\\", LONG_REMOTE[] = L"\\\\?\\UNC";
enum { LOCAL_LENGTH = COUNT_OF(LONG_LOCAL) - 1, REMOTE_LENGTH = COUNT_OF(LONG_REMOTE) - 1 };

void free_quietly(void *memory) {
    DWORD cause = GetLastError();
    free(memory);
    SetLastError(cause);
}

static void *allocate(size_t bytes) {
    void *memory = malloc(bytes);
    if (!memory) SetLastError(ERROR_NOT_ENOUGH_MEMORY);
    return memory;
}

static wchar_t *to_utf16(const char *text) {
    int size = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, NULL, 0);
    wchar_t *wide = size ? allocate(size * sizeof *wide) : NULL;
    if (wide) MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, size);
    return wide;
}

// With its NUL.
static void append_utf8(buffer *text, const wchar_t *wide) {
    int size = WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL);
    char *room = buffer_extend(text, size);
    if (room) WideCharToMultiByte(CP_UTF8, 0, wide, -1, room, size, NULL, NULL);
}

// Takes what a call that fills a path of WIDE_PATH_SIZE returned.
static bool path_fits(DWORD length) {
    if (length >= WIDE_PATH_SIZE) SetLastError(ERROR_FILENAME_EXCED_RANGE);
    return length > 0 && length < WIDE_PATH_SIZE;
}

static void add_long_prefix(wchar_t *path) {
    bool remote = path[0] == L'\\';
    if (remote && (path[2] == L'?' || path[2] == L'.') && path[3] == L'\\') return;
    size_t length = remote ? REMOTE_LENGTH : LOCAL_LENGTH;
    wmemmove(path + length, path + remote, wcslen(path + remote) + 1);
    wmemcpy(path, remote ? LONG_REMOTE : LONG_LOCAL, length);
}

static const wchar_t *drop_long_prefix(wchar_t *path) {
    if (wcsncmp(path, LONG_REMOTE, REMOTE_LENGTH) != 0)
        return wcschr(path, L':') == path + LOCAL_LENGTH + 1 ? path + LOCAL_LENGTH : path;
    path[REMOTE_LENGTH - 1] = L'\\';
    return path + REMOTE_LENGTH - 1;
}

// The long form is taken literally, so "/", "." and ".." must be resolved first.
wchar_t *wide_path(const char *path) {
    wchar_t *given = to_utf16(path);
    wchar_t *full = given ? allocate((WIDE_PATH_SIZE + REMOTE_LENGTH) * sizeof *full) : NULL;
    bool resolved = full && path_fits(GetFullPathNameW(given, WIDE_PATH_SIZE, full, NULL));
    free_quietly(given);
    if (!resolved) return free_quietly(full), NULL;
    add_long_prefix(full);
    return full;
}

HANDLE open_path(const char *path, DWORD access, DWORD disposition, DWORD flags) {
    wchar_t *wide = wide_path(path);
    if (!wide) return INVALID_HANDLE_VALUE;
    HANDLE handle = CreateFileW(wide, access, SHARE_ALL, NULL, disposition,
                                flags | FILE_FLAG_BACKUP_SEMANTICS, NULL);
    free_quietly(wide);
    return handle;
}

void error_from_system(waste_error *error, const char *action, const char *path) {
    DWORD cause = GetLastError();
    wchar_t wide[256];
    char reason[3 * COUNT_OF(wide)] = "";
    DWORD length = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, NULL,
                                  cause, 0, wide, COUNT_OF(wide), NULL);
    while (length && wcschr(L". \r\n", wide[length - 1])) length--;
    WideCharToMultiByte(CP_UTF8, 0, wide, (int)length, reason, sizeof reason - 1, NULL, NULL);
    bool memory = cause == ERROR_NOT_ENOUGH_MEMORY || cause == ERROR_OUTOFMEMORY;
    error_set(error, memory ? WASTE_NO_MEMORY : WASTE_IO, "cannot %s %s: %s (error %lu)", action,
              path, reason, cause);
}

// Some drivers cannot name an open file, nor can Wine 8 if the name is long. Links then stay.
static wchar_t *resolved_path(HANDLE handle, const char *path) {
    wchar_t *wide = allocate(WIDE_PATH_SIZE * sizeof *wide);
    if (!wide || path_fits(GetFinalPathNameByHandleW(handle, wide, WIDE_PATH_SIZE, 0))) return wide;
    free(wide);
    return wide_path(path);
}

char *path_absolute(const char *path, waste_error *error) {
    HANDLE handle = open_path(path, 0, OPEN_EXISTING, 0);
    if (handle == INVALID_HANDLE_VALUE) return (void)fail_system(error, "open", path), NULL;
    buffer absolute = {0};
    wchar_t *wide = resolved_path(handle, path);
    if (wide) append_utf8(&absolute, drop_long_prefix(wide));
    if (!absolute.data) (void)fail_memory(error);
    free(wide);
    CloseHandle(handle);
    return absolute.data;
}

static HANDLE find_first(const char *folder, WIN32_FIND_DATAW *entry) {
    char *pattern = path_join(folder, "*");
    if (!pattern) SetLastError(ERROR_NOT_ENOUGH_MEMORY);
    wchar_t *wide = pattern ? wide_path(pattern) : NULL;
    HANDLE listing = wide ? FindFirstFileW(wide, entry) : INVALID_HANDLE_VALUE;
    free_quietly(wide);
    free_quietly(pattern);
    return listing;
}

bool folder_list(const char *folder, buffer *names, waste_error *error) {
    WIN32_FIND_DATAW entry;
    HANDLE listing = find_first(folder, &entry);
    if (listing == INVALID_HANDLE_VALUE)  // the top of a drive can be empty even of "."
        return GetLastError() == ERROR_FILE_NOT_FOUND || fail_system(error, "list", folder);
    do {
        if (entry.cFileName[0] != L'.') append_utf8(names, entry.cFileName);
    } while (FindNextFileW(listing, &entry));
    bool listed = GetLastError() == ERROR_NO_MORE_FILES || fail_system(error, "list", folder);
    FindClose(listing);
    return listed && (!names->failed || fail_memory(error));
}
