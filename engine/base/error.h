// Failing with a message. Each of these returns false, so that a caller can `return fail(...)`.
#pragma once

#include "waste.h"

#define PRINTF_LIKE(position) __attribute__((format(__printf__, position, (position) + 1)))

void error_set(waste_error *error, waste_status status, const char *format, ...) PRINTF_LIKE(3);
// Puts a place in front of the message already there: "config.json: <message>".
void error_prefix(waste_error *error, const char *format, ...) PRINTF_LIKE(2);

// Macros, so that static analysis sees the false.
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_within(...) (error_prefix(__VA_ARGS__), false)
#define fail_memory(error) fail(error, WASTE_NO_MEMORY, "out of memory")
