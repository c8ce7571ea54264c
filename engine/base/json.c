#include "base/json.h"

#include <string.h>

json_t *json_parse(const char *text, size_t size, waste_status status, waste_error *error) {
    size_t mark = size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    json_error_t cause;
    json_t *value = json_loadb(text + mark, size - mark, JSON_DECODE_ANY | JSON_ALLOW_NUL, &cause);
    if (value) return value;
    // Jansson leaves the text empty on most of its allocation failures.
    if (!cause.text[0] || json_error_code(&cause) == json_error_out_of_memory)
        (void)fail_memory(error);
    else
        error_set(error, status, "invalid JSON at line %d, column %d: %s", cause.line, cause.column,
                  cause.text);
    return NULL;
}

char *json_finish(json_t *value, waste_error *error) {
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(value);
    if (!text) (void)fail_memory(error);
    return text;
}
