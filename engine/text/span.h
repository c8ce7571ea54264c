// A borrowed run of bytes, and what the text code does with one.
#pragma once

#include <string.h>

#include "base/buffer.h"
#include "base/json.h"

typedef struct {
    const char *data;  // never NULL
    size_t size;
} span;

static inline span span_of(const char *text) {
    return (span){text, strlen(text)};
}

static inline span span_of_bytes(waste_bytes bytes) {
    return bytes.data ? (span){bytes.data, bytes.size} : span_of("");
}

static inline span span_of_buffer(const buffer *b) {
    return span_of_bytes((waste_bytes){b->data, b->size});
}

// Empty for anything but a string.
static inline span span_of_json(const json_t *value) {
    return span_of_bytes((waste_bytes){json_string_value(value), json_string_length(value)});
}

static inline span span_member(const json_t *object, const char *key) {
    return span_of_json(json_object_get(object, key));
}

static inline span span_from(span s, size_t start) {
    return (span){s.data + start, s.size - start};
}

static inline bool span_equal(span a, span b) {
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static inline bool span_is(span s, const char *text) {
    return span_equal(s, span_of(text));
}

static inline bool span_starts(span s, span prefix) {
    return s.size >= prefix.size && memcmp(s.data, prefix.data, prefix.size) == 0;
}

static inline bool span_ends(span s, span suffix) {
    return s.size >= suffix.size && span_equal(span_from(s, s.size - suffix.size), suffix);
}

static inline void span_append(buffer *b, span s) {
    buffer_append(b, s.data, s.size);
}

// For "%.*s" in a message: at most the start of a long text.
#define SPAN_QUOTED(s) (int)((s).size < 80 ? (s).size : 80), (s).data

int span_compare(span a, span b);
// The offset of the first `needle`, or the size of `s`.
size_t span_find(span s, const char *needle);
bool span_has(span s, const char *needle);
// Gives what precedes the first `separator` and leaves what follows it. Without one, takes all.
span span_cut(span *s, const char *separator);
// Drops the prefix if it is there.
bool span_skip(span *s, const char *prefix);

// Without white space at either end, as Python's strip() has it.
span span_trim(span s);
span span_trim_start(span s, char byte);
span span_trim_end(span s, char byte);
