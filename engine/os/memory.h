// Large blocks straight from the system, so that what we give back leaves the process.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { HUGE_PAGE = 2 << 20 };

// Zeroed and page-aligned, in huge pages where it is large enough; resident only once touched.
void *memory_map(size_t bytes);
// Accepts NULL.
void memory_unmap(void *memory, size_t bytes);
// Gives back whole pages within a block. They stay usable, with undefined contents.
void memory_release(void *memory, size_t bytes);

// What the process could still take without paging: the least that RAM and its cgroups leave.
int64_t memory_available(void);
