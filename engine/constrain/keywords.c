#include "constrain/keywords.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/numbers.h"

#define TYPE_NUMBER (TYPE_INTEGER | TYPE_FRACTION)

typedef enum {
    ANYTHING,
    STRING,
    NUMBER,
    COUNT,
    FACTOR,
    OBJECT,
    ARRAY,
    NAMES,
    TYPES,
    FLAG,
    EMPTY_ONLY,
} value_shape;

static const char *const shape_problems[] = {
    [STRING] = "must be a string",
    [NUMBER] = "must be a number",
    [COUNT] = "must be an integer, 0 or more",
    [FACTOR] = "cannot be enforced unless it is a positive integer",
    [OBJECT] = "must be an object",
    [ARRAY] = "must be an array that is not empty",
    [NAMES] = "must be an array of strings",
    [TYPES] = "must name null, boolean, integer, number, string, array or object",
    [FLAG] = "must be true or false",
    [EMPTY_ONLY] = "cannot be enforced",
};

typedef struct {
    const char *name;
    value_shape shape;
    int types;  // that it constrains; 0 if it only leads to other schemas
} keyword;

static const keyword keywords[] = {
    {"$ref", STRING, 0},
    {"allOf", ARRAY, 0},
    {"anyOf", ARRAY, 0},
    {"oneOf", ARRAY, 0},
    {"not", EMPTY_ONLY, 0},

    {"type", TYPES, TYPE_ANY},
    {"enum", ARRAY, TYPE_ANY},
    {"const", ANYTHING, TYPE_ANY},
    {"minimum", NUMBER, TYPE_NUMBER},
    {"maximum", NUMBER, TYPE_NUMBER},
    {"exclusiveMinimum", NUMBER, TYPE_NUMBER},
    {"exclusiveMaximum", NUMBER, TYPE_NUMBER},
    {"multipleOf", FACTOR, TYPE_NUMBER},
    {"minLength", COUNT, TYPE_STRING},
    {"maxLength", COUNT, TYPE_STRING},
    {"pattern", STRING, TYPE_STRING},
    {"format", STRING, TYPE_STRING},
    {"items", ANYTHING, TYPE_ARRAY},
    {"prefixItems", ARRAY, TYPE_ARRAY},
    {"additionalItems", ANYTHING, TYPE_ARRAY},
    {"minItems", COUNT, TYPE_ARRAY},
    {"maxItems", COUNT, TYPE_ARRAY},
    {"uniqueItems", FLAG, TYPE_ARRAY},
    {"properties", OBJECT, TYPE_OBJECT},
    {"required", NAMES, TYPE_OBJECT},
    {"additionalProperties", ANYTHING, TYPE_OBJECT},
    {"propertyNames", ANYTHING, TYPE_OBJECT},
    {"minProperties", COUNT, TYPE_OBJECT},
    {"maxProperties", COUNT, TYPE_OBJECT},
    {"discriminator", OBJECT, TYPE_OBJECT},
};

static const char *const annotations[] = {
    "$schema",
    "$comment",
    "$defs",
    "definitions",
    "id",
    "title",
    "description",
    "markdownDescription",
    "default",
    "example",
    "examples",
    "deprecated",
    "readOnly",
    "writeOnly",
    "nullable",
    "contentMediaType",
    "propertyOrdering",
};

static int named_type(const json_t *name) {
    static const struct {
        const char *name;
        int types;
    } types[] = {{"null", TYPE_NULL},     {"boolean", TYPE_BOOLEAN}, {"integer", TYPE_INTEGER},
                 {"number", TYPE_NUMBER}, {"string", TYPE_STRING},   {"array", TYPE_ARRAY},
                 {"object", TYPE_OBJECT}};
    for (size_t i = 0; json_is_string(name) && i < COUNT_OF(types); i++)
        if (strcmp(json_string_value(name), types[i].name) == 0) return types[i].types;
    return 0;
}

int keywords_named_types(const json_t *type) {
    int types = named_type(type);
    for (size_t i = 0; i < json_array_size(type); i++) {
        int one = named_type(json_array_get(type, i));
        if (!one || i > 7) return 0;
        types |= one;
    }
    return types;
}

static bool has_shape(schema_reader *reader, const json_t *value, value_shape shape) {
    double number = json_number_value(value);
    switch (shape) {
    case STRING: return json_is_string(value);
    case NUMBER: return json_is_number(value);
    case COUNT: return type_of(value) == TYPE_INTEGER && number >= 0;
    case FACTOR: return type_of(value) == TYPE_INTEGER && number >= 1 && number <= 0x1p53;
    case OBJECT: return json_is_object(value);
    case ARRAY: return json_array_size(value) > 0;
    case TYPES: return keywords_named_types(value) != 0;
    case FLAG: return json_is_boolean(value);
    case EMPTY_ONLY: return json_is_object(value) && json_object_size(value) == 0;
    case NAMES:
        for (size_t i = 0; i < json_array_size(value) && schema_work(reader); i++)
            if (!json_is_string(json_array_get(value, i))) return false;
        return json_is_array(value);
    default: return true;
    }
}

static const keyword *find_keyword(const char *name) {
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (strcmp(name, keywords[i].name) == 0) return &keywords[i];
    return NULL;
}

static bool is_annotation(const char *name, bool at_root) {
    for (size_t i = 0; i < COUNT_OF(annotations); i++)
        if (strcmp(name, annotations[i]) == 0) return true;
    // Below the root, an $id would change what references mean.
    return strncmp(name, "x-", 2) == 0 || (at_root && strcmp(name, "$id") == 0);
}

bool keywords_check(schema_reader *reader, const json_t *schema) {
    bool constrains = false;
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)schema, name, value) {
        if (!schema_work(reader)) break;
        const keyword *known = find_keyword(name);
        if (known && !has_shape(reader, value, known->shape))
            schema_refuse(reader, "\"%s\" %s", name, shape_problems[known->shape]);
        if (!known && !is_annotation(name, schema == reader->root))
            schema_refuse(reader, "\"%s\" cannot be enforced (a note's name may start with \"x-\")",
                          name);
        constrains |= known && known->types;
    }
    return constrains;
}

int keywords_types(const json_t *schema) {
    int types = 0;
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (keywords[i].types != TYPE_ANY && json_object_get(schema, keywords[i].name))
            types |= keywords[i].types;
    return types;
}

// Decodes one step of a JSON Pointer in a URI fragment, and returns what follows it.
static const char *read_step(const char *at, buffer *step) {
    for (; *at && *at != '/'; at++) {
        char c = *at;
        if (c == '~' && (at[1] == '0' || at[1] == '1')) {
            c = *++at == '0' ? '~' : '/';
        } else if (c == '%' && at[1] && at[2]) {
            c = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        }
        buffer_append(step, &c, 1);
    }
    return at;
}

const json_t *keywords_resolve(schema_reader *reader, const json_t *reference) {
    const char *text = json_string_value(reference), *at = text + (*text == '#');
    const json_t *target = *text == '#' ? reader->root : NULL;
    while (target && *at == '/') {
        buffer step = {0};
        buffer_append(&step, "", 0);
        at = read_step(at + 1, &step);
        if (step.failed) reader->failed = !fail_memory(reader->error);
        target = step.failed             ? NULL
                 : json_is_array(target) ? json_array_get(target, strtoul(step.data, NULL, 10))
                                         : json_object_getn(target, step.data, step.size);
        buffer_free(&step);
    }
    if (target && !*at) return target;
    schema_refuse(reader, "\"$ref\" must point into this schema, and \"%s\" does not", text);
    return NULL;
}
