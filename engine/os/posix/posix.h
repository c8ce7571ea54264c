// Where Linux and macOS differ in what is otherwise the same code.
#pragma once

#include <sys/stat.h>

#include "os/system.h"

struct system_file {
    int descriptor;
};

struct timespec posix_modified(const struct stat *facts);
void posix_prefer_huge_pages(void *pages, size_t bytes);
