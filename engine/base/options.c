#include "base/options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"

bool is_text(const json_t *value, const char *text) {
    return json_is_string(value) && json_string_length(value) == strlen(text) &&
           strcmp(json_string_value(value), text) == 0;
}

bool is_array_of(const json_t *value, bool (*check)(const json_t *element)) {
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!check(json_array_get(value, i))) return false;
    return json_is_array(value);
}

static bool store_value(const option *key, json_t *value, void *field) {
    double number = json_number_value(value);
    bool in_range = json_is_number(value) && number >= key->least && number <= key->most;
    switch (key->kind) {
    case OPTION_BOOLEAN:
        *(bool *)field = json_is_true(value) || number == 1;
        return json_is_boolean(value) || (json_is_number(value) && (number == 0 || number == 1));
    case OPTION_INTEGER:
        if (!in_range) return false;
        if (json_is_real(value) && (number != floor(number) || fabs(number) > 0x1p53)) return false;
        *(int64_t *)field = json_is_integer(value) ? json_integer_value(value) : (int64_t)number;
        return true;
    case OPTION_REAL: *(double *)field = number; return in_range;
    case OPTION_JSON: *(json_t **)field = value; return key->check(value);
    }
    return false;
}

static bool refuse_value(const option *key, const json_t *value, waste_error *error) {
    enum { SHOWN = 60 };
    buffer text = {0};
    json_append(&text, value, JSON_COMPACT | JSON_REAL_PRECISION(15));
    if (text.failed)
        (void)fail_memory(error);
    else
        error_set(error, WASTE_INVALID, "option \"%s\" must be %s, not %.*s%s", key->name,
                  key->accepts, SHOWN, text.data, text.size > SHOWN ? "..." : "");
    buffer_free(&text);
    return false;
}

static bool refuse_name(const char *name, const option_group *groups, size_t group_count,
                        waste_error *error) {
    buffer known = {0};
    for (size_t g = 0; g < group_count; g++)
        for (const option *key = groups[g].table; key->name; key++)
            buffer_format(&known, "%s%s", known.size ? ", " : "", key->name);
    if (known.failed)
        (void)fail_memory(error);
    else
        error_set(error, WASTE_INVALID, "unknown option \"%.100s\"; the options include %s", name,
                  known.data);
    buffer_free(&known);
    return false;
}

static bool read_option(const char *name, json_t *value, const option_group *groups,
                        size_t group_count, waste_error *error) {
    for (size_t g = 0; g < group_count; g++)
        for (const option *key = groups[g].table; key->name; key++)
            if (strcmp(key->name, name) == 0)
                return json_is_null(value) ||
                       store_value(key, value, (char *)groups[g].target + key->offset) ||
                       refuse_value(key, value, error);
    return refuse_name(name, groups, group_count, error);
}

json_t *options_read(const char *text, const option_group *groups, size_t group_count,
                     waste_error *error) {
    if (!text) text = "{}";
    json_t *object = json_parse_request(text, strlen(text), error);
    if (!object) return (void)fail_within(error, "options"), NULL;
    bool ok = json_is_object(object) || fail(error, WASTE_INVALID, "options must be a JSON object");
    const char *name;
    json_t *value;
    json_object_foreach(object, name, value) {
        ok = ok && read_option(name, value, groups, group_count, error);
    }
    if (ok) return object;
    json_decref(object);
    return NULL;
}
