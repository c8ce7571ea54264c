// Memory on POSIX systems.
#include "os/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/numbers.h"
#include "os/linux.h"

static size_t page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t mapped_size(size_t bytes) {
    return ROUND_UP(MAX(bytes, 1), page_size());
}

static size_t gap_to_boundary(const void *address, size_t unit) {
    return -(uintptr_t)address % unit;
}

void *memory_map(size_t bytes) {
    if (bytes > SIZE_MAX / 2) return NULL;
    size_t size = mapped_size(bytes), slack = size >= HUGE_PAGE ? HUGE_PAGE : 0;
    char *start =
        mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return NULL;
    if (!slack) return start;

    // Only aligned ranges get huge pages, so trim the slack from both ends.
    size_t lead = gap_to_boundary(start, HUGE_PAGE);
    if (lead) munmap(start, lead);
    munmap(start + lead + size, slack - lead);
#ifdef MADV_HUGEPAGE
    madvise(start + lead, size, MADV_HUGEPAGE);
#endif
    return start + lead;
}

void memory_unmap(void *memory, size_t bytes) {
    if (memory) munmap(memory, mapped_size(bytes));
}

void memory_release(void *memory, size_t bytes) {
    size_t page = page_size(), lead = gap_to_boundary(memory, page);
    if (bytes >= lead + page)
        madvise((char *)memory + lead, (bytes - lead) / page * page, MADV_DONTNEED);
}

int64_t memory_available(void) {
    int64_t installed = (int64_t)sysconf(_SC_PHYS_PAGES) * (int64_t)page_size();
#ifdef __linux__
    int64_t left = linux_memory_left("");
    return MIN(installed, left);
#else
    return installed;
#endif
}
