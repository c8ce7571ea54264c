// A growing run of bytes, for text and for arrays of any type. Start from {0}.
// Running out of memory is sticky: append freely, then check `failed` once.
#pragma once

#include "base/error.h"

typedef struct {
    char *data;  // from malloc(); a NUL always follows the last byte
    size_t size, capacity;
    bool failed;
} buffer;

// Adds `size` uninitialized bytes and returns them, or NULL.
void *buffer_extend(buffer *b, size_t size);
void buffer_append(buffer *b, const void *bytes, size_t size);
void buffer_append_text(buffer *b, const char *text);
void buffer_format(buffer *b, const char *format, ...) PRINTF_LIKE(2);
void buffer_truncate(buffer *b, size_t size);
void buffer_free(buffer *b);
