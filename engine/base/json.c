#include "base/json.h"

#include <string.h>

#include "base/json_guard.h"
#include "base/numbers.h"

enum { MOST_REQUEST_BYTES = 64 * MIB, MOST_REQUEST_VALUES = 2000000 };
// Jansson recurses to parse, write and free. Its own limit, 2,048, takes over 512 KiB of stack.
enum { MOST_DEPTH = 256 };

typedef struct {
    size_t values, depth;
} outline;

// A value follows each comma and each opening bracket that is not within a string.
static outline outline_of(const char *text, size_t size) {
    outline found = {.values = 1};
    bool quoted = false;
    for (size_t i = 0, depth = 0; i < size; i++) {
        quoted ^= text[i] == '"';
        i += text[i] == '\\';
        if (quoted || i == size) continue;
        bool opens = text[i] == '[' || text[i] == '{';
        found.values += opens || text[i] == ',';
        depth += opens;
        depth -= depth && (text[i] == ']' || text[i] == '}');
        found.depth = MAX(found.depth, depth);
    }
    return found;
}

size_t byte_order_mark_size(const char *text, size_t size) {
    return size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

static json_t *parse(const char *text, size_t size, size_t flags, waste_status status,
                     waste_error *error) {
    if (outline_of(text, size).depth > MOST_DEPTH) {
        error_set(error, status, "the JSON is nested more than %d deep", MOST_DEPTH);
        return NULL;
    }
    size_t mark = byte_order_mark_size(text, size);
    json_error_t cause;
    json_t *value;
    if (!json_load_guarded(text + mark, size - mark, flags | JSON_DECODE_ANY | JSON_ALLOW_NUL,
                           &value, &cause))
        (void)fail_memory(error);
    else if (!value)
        error_set(error, status, "invalid JSON at line %d, column %d: %s", cause.line, cause.column,
                  cause.text);
    return value;
}

json_t *json_parse(const char *text, size_t size, waste_status status, waste_error *error) {
    return parse(text, size, 0, status, error);
}

json_t *json_parse_request(const char *text, size_t size, waste_error *error) {
    if (size <= MOST_REQUEST_BYTES && outline_of(text, size).values <= MOST_REQUEST_VALUES)
        return json_parse(text, size, WASTE_INVALID, error);
    error_set(error, WASTE_INVALID, "the JSON is too large: it may have %d MiB and %d values",
              (int)(MOST_REQUEST_BYTES / MIB), MOST_REQUEST_VALUES);
    return NULL;
}

json_t *json_parse_reals(const char *text, size_t size, waste_status status, waste_error *error) {
    return parse(text, size, JSON_DECODE_INT_AS_REAL, status, error);
}

static int append_chunk(const char *chunk, size_t size, void *text) {
    buffer_append(text, chunk, size);
    return 0;
}

void json_append(buffer *text, const json_t *value, size_t flags) {
    if (json_dump_callback(value, append_chunk, text, flags | JSON_ENCODE_ANY)) text->failed = true;
}

char *json_finish(json_t *value, waste_error *error) {
    buffer text = {0};
    json_append(&text, value, JSON_COMPACT);
    json_decref(value);
    if (!text.failed) return text.data;
    buffer_free(&text);
    (void)fail_memory(error);
    return NULL;
}
