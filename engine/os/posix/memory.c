// Memory on Linux and macOS.
#include "os/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/numbers.h"
#include "os/posix/posix.h"

size_t system_page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t mapped_size(size_t bytes) {
    return ROUND_UP(MAX(bytes, 1), system_page_size());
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
    posix_prefer_huge_pages(start + lead, size);
    return start + lead;
}

void memory_unmap(void *memory, size_t bytes) {
    if (memory) munmap(memory, mapped_size(bytes));
}
