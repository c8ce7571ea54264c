#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

static bool make_room(buffer *b, size_t size) {
    if (size > SIZE_MAX / 4 - b->size) return false;
    size_t needed = b->size + size + 1;
    if (needed <= b->capacity) return true;
    size_t capacity = MAX(MAX(needed, 2 * b->capacity), 64);
    char *data = realloc(b->data, capacity);
    if (!data) return false;
    b->data = data;
    b->capacity = capacity;
    return true;
}

void *buffer_extend(buffer *b, size_t size) {
    b->failed = b->failed || !make_room(b, size);
    if (b->failed) return NULL;
    b->size += size;
    b->data[b->size] = '\0';
    return b->data + b->size - size;
}

void buffer_append(buffer *b, const void *bytes, size_t size) {
    void *room = buffer_extend(b, size);
    if (room && size) memcpy(room, bytes, size);
}

void buffer_append_text(buffer *b, const char *text) {
    buffer_append(b, text, strlen(text));
}

void buffer_format(buffer *b, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *room = buffer_extend(b, size);
    if (!room) return;
    va_start(arguments, format);
    vsnprintf(room, size + 1, format, arguments);
    va_end(arguments);
}

void buffer_truncate(buffer *b, size_t size) {
    if (size >= b->size) return;
    b->size = size;
    b->data[size] = '\0';
}

void buffer_free(buffer *b) {
    free(b->data);
    *b = (buffer){0};
}
