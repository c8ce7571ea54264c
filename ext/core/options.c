#include "core/options.h"

#include <stdlib.h>
#include <string.h>

json_t *options_parse_value(call *c, cell text, const char *what) {
    if (text.type == CELL_NULL) {
        error_set(&c->error, WASTE_INVALID, "%s must be JSON, not NULL", what);
        return NULL;
    }
    json_t *value = json_parse_request(text.bytes.data, text.bytes.size, &c->error);
    if (!value) error_prefix(&c->error, "%s", what);
    return value;
}

json_t *options_parse(call *c, cell text) {
    if (text.type == CELL_NULL) text = cell_string("{}");
    json_t *options = options_parse_value(c, text, "options");
    if (!options || json_is_object(options)) return options;
    error_set(&c->error, WASTE_INVALID, "options must be a JSON object");
    json_decref(options);
    return NULL;
}

static json_t *given(json_t *options, const char *key) {
    json_t *value = json_object_get(options, key);
    return json_is_null(value) ? NULL : value;
}

static bool take(call *c, json_t *options, const char *key, bool valid, const char *accepted) {
    if (!valid && given(options, key))
        return fail(&c->error, WASTE_INVALID, "option \"%s\" must be %s", key, accepted);
    json_object_del(options, key);
    return true;
}

// 0 and 1 count too, since that is what json_object() makes of SQL's FALSE and TRUE.
bool options_take_flag(call *c, json_t *options, const char *key, bool *value) {
    json_t *flag = given(options, key);
    json_int_t number = json_is_integer(flag) ? json_integer_value(flag) : -1;
    bool valid = json_is_boolean(flag) || number == 0 || number == 1;
    if (valid) *value = json_is_true(flag) || number == 1;
    return take(c, options, key, valid, "true or false");
}

bool options_take_count(call *c, json_t *options, const char *key, size_t *value) {
    json_int_t count = json_integer_value(given(options, key));
    bool valid = count >= 1 && count <= 65536;
    if (valid) *value = (size_t)count;
    return take(c, options, key, valid, "an integer from 1 to 65536");
}

bool options_take_name(call *c, json_t *options, const char *key, char **value) {
    json_t *name = given(options, key);
    const char *text = json_string_value(name);
    bool valid = text && *text && strlen(text) == json_string_length(name);
    if (valid) {
        *value = strdup(text);
        if (!*value) return fail_memory(&c->error);
    }
    return take(c, options, key, valid, "a string that is not empty");
}

bool options_refuse_rest(call *c, json_t *options, const char *accepted) {
    const char *key = json_object_iter_key(json_object_iter(options));
    return !key || fail(&c->error, WASTE_INVALID, "unknown option \"%s\"; the options are %s", key,
                        accepted);
}

char *options_text(call *c, json_t *options) {
    return json_finish(json_incref(options), &c->error);
}

bool options_parse_ids(call *c, cell text, buffer *ids) {
    json_t *array = options_parse_value(c, text, "ids");
    if (!array) return false;
    bool valid = json_is_array(array);
    buffer_extend(ids, 0);  // an empty list still has an address
    for (size_t i = 0; valid && i < json_array_size(array); i++) {
        json_t *item = json_array_get(array, i);
        json_int_t id = json_integer_value(item);
        valid = json_is_integer(item) && id >= 0 && id <= INT32_MAX;
        buffer_append(ids, &(int32_t){(int32_t)id}, sizeof(int32_t));
    }
    json_decref(array);
    if (!valid) return fail(&c->error, WASTE_INVALID, "ids must be a JSON array of token ids");
    return !ids->failed || fail_memory(&c->error);
}
