// JSON in and out, with Jansson's failures turned into ours.
#pragma once

#include <jansson.h>

#include "base/buffer.h"

// 0 if the text does not start with UTF-8's.
size_t byte_order_mark_size(const char *text, size_t size);

// Parses any JSON value, after a byte order mark if there is one. A syntax error, or nesting
// deep enough to endanger the stack, gets `status`.
json_t *json_parse(const char *text, size_t size, waste_status status, waste_error *error);
// Likewise for a caller's options or arguments. Parsed, JSON can take a hundred times the memory of
// its text, so one past the limits of docs/limits.md is refused unread.
json_t *json_parse_request(const char *text, size_t size, waste_error *error);
// As json_parse(), with every number as a real, so that no integer is too large.
json_t *json_parse_reals(const char *text, size_t size, waste_status status, waste_error *error);

// Appends any value as text, with Jansson's `flags`. Unlike json_dumps(), which can lose part of a
// key when memory runs out and still succeed, it leaves `text` failed.
void json_append(buffer *text, const json_t *value, size_t flags);

// Gives the value as compact text from malloc() and drops the reference. NULL means no memory.
char *json_finish(json_t *value, waste_error *error);
