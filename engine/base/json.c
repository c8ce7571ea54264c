#include "base/json.h"

#include <string.h>

#include "base/json_guard.h"

static json_t *parse(const char *text, size_t size, size_t flags, waste_status status,
                     waste_error *error) {
    size_t mark = size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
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
