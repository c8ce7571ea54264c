// Memory and threads on Windows. Mutexes and conditions come from MinGW's winpthreads.
#define WIN32_LEAN_AND_MEAN
#include <stdlib.h>
#include <windows.h>

#include "base/numbers.h"
#include "os/memory.h"
#include "os/system.h"

enum { PAGE = 4096 };

// The budget and the models belong to the process, not to the connection that loaded the DLL.
__attribute__((constructor)) static void stay_loaded(void) {
    static HMODULE self;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                       (const wchar_t *)&self, &self);
}

// Without large pages, which take a privilege and are resident from the start.
void *memory_map(size_t bytes) {
    return VirtualAlloc(NULL, MAX(bytes, 1), MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void memory_unmap(void *memory, size_t bytes) {
    (void)bytes;
    if (memory) VirtualFree(memory, 0, MEM_RELEASE);
}

// The pages stay committed, so that using them again cannot fail.
void system_drop_pages(void *pages, size_t bytes) {
    VirtualAlloc(pages, bytes, MEM_RESET, PAGE_READWRITE);
    VirtualUnlock(pages, bytes);  // on pages that are not locked, this evicts them
}

size_t system_page_size(void) {
    return PAGE;
}

// Nothing is overcommitted here, so the room left to commit is a limit too.
int64_t memory_available(void) {
    MEMORYSTATUSEX status = {.dwLength = sizeof status};
    GlobalMemoryStatusEx(&status);
    return (int64_t)MIN(status.ullAvailPhys, status.ullAvailPageFile);
}

// A bit for each CPU of the process's group, which has at most 64.
static DWORD_PTR process_affinity(void) {
    DWORD_PTR allowed = 0, installed;
    GetProcessAffinityMask(GetCurrentProcess(), &allowed, &installed);
    return allowed;
}

void thread_pin(int cpu) {
    if (cpu < 64)
        SetThreadAffinityMask(GetCurrentThread(),
                              cpu < 0 ? process_affinity() : (DWORD_PTR)1 << cpu);
}

int cpu_count(void) {
    DWORD_PTR allowed = process_affinity();
    DWORD size = 0;
    GetLogicalProcessorInformation(NULL, &size);
    SYSTEM_LOGICAL_PROCESSOR_INFORMATION *parts = malloc(size);
    int cores = 0;
    if (parts && GetLogicalProcessorInformation(parts, &size))
        for (size_t i = 0; i < size / sizeof *parts; i++)
            cores += parts[i].Relationship == RelationProcessorCore &&
                     (!allowed || parts[i].ProcessorMask & allowed);
    free(parts);
    return MAX(cores, 1);
}

int system_create_thread(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                         void *argument) {
    return pthread_create(thread, attributes, run, argument);
}

void system_take_role(thread_role role) {
    if (role == THREAD_IO) SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_ABOVE_NORMAL);
}

void system_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, double seconds) {
    wait_by_calendar(condition, mutex, seconds);
}
