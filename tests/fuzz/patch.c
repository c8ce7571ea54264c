#include "fuzz.h"

static json_t *patched_array(const json_t *original, const json_t *patch) {
    json_t *result = json_array();
    for (size_t i = 0; i < json_array_size(original); i++) {
        char position[24];
        snprintf(position, sizeof position, "%zu", i);
        const json_t *change = json_object_get(patch, position);
        if (!json_is_null(change))
            json_array_append_new(result, patched(json_array_get(original, i), change));
    }
    return result;
}

json_t *patched(const json_t *original, const json_t *patch) {
    if (!json_is_object(patch)) return json_incref((json_t *)(patch ? patch : original));
    if (json_is_array(original)) return patched_array(original, patch);
    json_t *result = json_is_object(original) ? json_copy((json_t *)original) : json_object();
    const char *key;
    json_t *change;
    json_object_foreach((json_t *)patch, key, change) {
        if (json_is_null(change))
            json_object_del(result, key);
        else
            json_object_set_new(result, key, patched(json_object_get(original, key), change));
    }
    return result;
}

buffer text_of(const json_t *value) {
    buffer text = {0};
    if (json_is_string(value))
        buffer_append(&text, json_string_value(value), json_string_length(value));
    else if (value)
        json_append(&text, value, JSON_COMPACT);
    return text;
}
