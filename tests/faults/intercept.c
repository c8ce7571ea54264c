#include "intercept.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../unit/check.h"

static fault_judge *judge;
static _Atomic int64_t heap_bytes, mapped_bytes, threads;

static bool fails_at(fault_kind kind, const void *site) {
    if (!judge || !judge(kind, site)) return false;
    errno = kind == FAULT_READ ? EIO : kind == FAULT_WRITE ? ENOSPC : ENOMEM;
    return true;
}

#define FAILS(kind) fails_at(kind, __builtin_return_address(0))

// Relaxed, or counting would order the threads and hide their races from ThreadSanitizer.
static void count(_Atomic int64_t *total, int64_t change) {
    atomic_fetch_add_explicit(total, change, memory_order_relaxed);
}

static void *counted(void *block) {
    count(&heap_bytes, (int64_t)malloc_usable_size(block));
    return block;
}

// ---- The library's calls. faults.mk finds their names by this macro. ----

#define WRAP(name, type, ...)                                                                      \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

WRAP(malloc, void *, size_t size) {
    return FAILS(FAULT_ALLOCATION) ? NULL : counted(__real_malloc(size));
}

WRAP(calloc, void *, size_t items, size_t size) {
    return FAILS(FAULT_ALLOCATION) ? NULL : counted(__real_calloc(items, size));
}

WRAP(realloc, void *, void *block, size_t size) {
    int64_t before = (int64_t)malloc_usable_size(block);
    void *moved = FAILS(FAULT_ALLOCATION) ? NULL : __real_realloc(block, size);
    if (moved || !size) count(&heap_bytes, -before);
    return counted(moved);
}

WRAP(strdup, char *, const char *text) {
    return FAILS(FAULT_ALLOCATION) ? NULL : counted(__real_strdup(text));
}

WRAP(realpath, char *, const char *path, char *result) {
    CHECK(!result);
    return FAILS(FAULT_ALLOCATION) ? NULL : counted(__real_realpath(path, NULL));
}

WRAP(free, void, void *block) {
    count(&heap_bytes, -(int64_t)malloc_usable_size(block));
    __real_free(block);
}

WRAP(mmap, void *, void *at, size_t size, int access, int flags, int file, off_t offset) {
    void *start =
        FAILS(FAULT_ALLOCATION) ? MAP_FAILED : __real_mmap(at, size, access, flags, file, offset);
    if (start != MAP_FAILED) count(&mapped_bytes, (int64_t)size);
    return start;
}

WRAP(munmap, int, void *start, size_t size) {
    count(&mapped_bytes, -(int64_t)size);
    return __real_munmap(start, size);
}

WRAP(pthread_create, int, pthread_t *thread, const pthread_attr_t *how, void *(*run)(void *),
     void *argument) {
    int cause = FAILS(FAULT_THREAD) ? EAGAIN : __real_pthread_create(thread, how, run, argument);
    count(&threads, cause == 0);
    return cause;
}

WRAP(pthread_join, int, pthread_t thread, void **result) {
    count(&threads, -1);
    return __real_pthread_join(thread, result);
}

WRAP(open, int, const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    return FAILS(flags & O_CREAT ? FAULT_WRITE : FAULT_READ) ? -1 : __real_open(path, flags, mode);
}

WRAP(opendir, DIR *, const char *path) {
    return FAILS(FAULT_READ) ? NULL : __real_opendir(path);
}

WRAP(stat, int, const char *path, struct stat *facts) {
    return FAILS(FAULT_READ) ? -1 : __real_stat(path, facts);
}

WRAP(fstat, int, int file, struct stat *facts) {
    return FAILS(FAULT_READ) ? -1 : __real_fstat(file, facts);
}

WRAP(pread, ssize_t, int file, void *bytes, size_t size, off_t offset) {
    return FAILS(FAULT_READ) ? -1 : __real_pread(file, bytes, size, offset);
}

WRAP(pwrite, ssize_t, int file, const void *bytes, size_t size, off_t offset) {
    return FAILS(FAULT_WRITE) ? -1 : __real_pwrite(file, bytes, size, offset);
}

WRAP(ftruncate, int, int file, off_t size) {
    return FAILS(FAULT_WRITE) ? -1 : __real_ftruncate(file, size);
}

// No test here cuts the power, so none waits for the disk.
WRAP(fsync, int, int file) {
    (void)file;
    return FAILS(FAULT_WRITE) ? -1 : 0;
}

WRAP(mkdir, int, const char *path, mode_t mode) {
    return FAILS(FAULT_WRITE) ? -1 : __real_mkdir(path, mode);
}

WRAP(rename, int, const char *from, const char *to) {
    return FAILS(FAULT_WRITE) ? -1 : __real_rename(from, to);
}

WRAP(remove, int, const char *path) {
    return FAILS(FAULT_WRITE) ? -1 : __real_remove(path);
}

// ---- SQLite's calls ----

static sqlite3_mem_methods sqlite_memory;

static void *sqlite_malloc(int size) {
    return FAILS(FAULT_SQLITE_ALLOCATION) ? NULL : sqlite_memory.xMalloc(size);
}

static void *sqlite_realloc(void *block, int size) {
    return FAILS(FAULT_SQLITE_ALLOCATION) ? NULL : sqlite_memory.xRealloc(block, size);
}

static void hook_sqlite(void) {
    CHECK(sqlite3_config(SQLITE_CONFIG_GETMALLOC, &sqlite_memory) == SQLITE_OK);
    sqlite3_mem_methods hooked = sqlite_memory;
    hooked.xMalloc = sqlite_malloc;
    hooked.xRealloc = sqlite_realloc;
    CHECK(sqlite3_config(SQLITE_CONFIG_MALLOC, &hooked) == SQLITE_OK);
    // Or most small allocations would never reach the hook.
    CHECK(sqlite3_config(SQLITE_CONFIG_LOOKASIDE, 0, 0) == SQLITE_OK);

    sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
    vfs->xSetSystemCall(vfs, "pread", (sqlite3_syscall_ptr)__wrap_pread);
    vfs->xSetSystemCall(vfs, "pread64", (sqlite3_syscall_ptr)__wrap_pread);
    vfs->xSetSystemCall(vfs, "pwrite", (sqlite3_syscall_ptr)__wrap_pwrite);
    vfs->xSetSystemCall(vfs, "pwrite64", (sqlite3_syscall_ptr)__wrap_pwrite);
}

void intercept_start(fault_judge *chosen) {
    judge = chosen;
    if (judge) hook_sqlite();
}

// ---- What is held ----

int entries_in(const char *folder) {
    DIR *listing = __real_opendir(folder);
    CHECK(listing);
    int found = 0;
    for (struct dirent *entry; (entry = readdir(listing));) found += entry->d_name[0] != '.';
    closedir(listing);
    return found;
}

holdings holdings_now(void) {
    return (holdings){heap_bytes, mapped_bytes, sqlite3_memory_used(), threads,
                      entries_in("/proc/self/fd") - 1};
}

static void print_holdings(const char *when, holdings h) {
    fprintf(stderr, "%s: %lld bytes of heap, %lld mapped, %lld in SQLite, %d threads, %d files\n",
            when, (long long)h.heap_bytes, (long long)h.mapped_bytes, (long long)h.sqlite_bytes,
            (int)h.threads, (int)h.descriptors);
}

bool holdings_equal(holdings before, holdings after) {
    if (memcmp(&before, &after, sizeof before) == 0) return true;
    print_holdings("before", before);
    print_holdings("after", after);
    return false;
}
