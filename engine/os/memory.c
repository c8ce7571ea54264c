// The part of memory.h that is the same on every system.
#include "os/memory.h"

#include "os/system.h"

void memory_release(void *memory, size_t bytes) {
    size_t page = system_page_size(), lead = gap_to_boundary(memory, page);
    if (bytes >= lead + page)
        system_drop_pages((char *)memory + lead, (bytes - lead) / page * page);
}
