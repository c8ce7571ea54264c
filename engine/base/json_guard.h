// Jansson's parser ignores some failed allocations, and then asserts or writes out of bounds. So it
// is never shown one: the allocator jumps out of the parse instead, and frees what it had taken.
#pragma once

#include <jansson.h>
#include <stdbool.h>

// Like json_loadb(), into `*value`. False if memory ran out.
bool json_load_guarded(const char *text, size_t size, size_t flags, json_t **value,
                       json_error_t *cause);
