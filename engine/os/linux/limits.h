// What Linux lets this process use, read from /proc and /sys. Private to this folder.
// `root` goes in front of those paths: it is "" except in tests.
#pragma once

#include <stdint.h>

// The least that RAM and each enclosing cgroup leave, counting page cache as free.
// INT64_MAX when nothing is known.
int64_t linux_memory_left(const char *root);
// The tightest CPU quota in whole cores, rounded up, or INT64_MAX.
int64_t linux_cpu_quota(const char *root);
// The lowest-numbered CPU on the same physical core.
int linux_core_of(const char *root, int cpu);
