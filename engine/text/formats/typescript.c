// The odd spaces and line breaks here are those of the published template.
#include "text/formats/typescript.h"

#include "text/prompt/dialogue.h"
#include "text/python_json.h"

enum { MAX_ITEM_CHARACTERS = 50, MAX_DEPTH = 64 };

static void write_type(buffer *out, const json_t *schema, int depth);

static void write_joined(buffer *out, const json_t *values, const char *separator) {
    for (size_t i = 0; i < json_array_size(values); i++) {
        if (i) buffer_append_text(out, separator);
        python_str(out, json_array_get(values, i));
    }
}

static void write_comment(buffer *out, const json_t *schema, const char *end) {
    span description = span_member(schema, "description");
    if (!description.size) return;
    buffer_append_text(out, "// ");
    span_append(out, description);
    buffer_append_text(out, end);
}

static void write_default(buffer *out, const json_t *schema, const char *lead, bool bare) {
    const json_t *value = json_object_get(schema, "default");
    if (!value) return;
    buffer_format(out, "%s// default: ", lead);
    if (bare && json_is_string(value))
        python_str(out, value);
    else
        python_json(out, value, PYTHON_SPACED);
}

// The names that a schema requires, as the keys of an object to release.
static json_t *required_names(buffer *out, const json_t *schema) {
    const json_t *listed = json_object_get(schema, "required");
    json_t *names = json_object();
    for (size_t i = 0; i < json_array_size(listed); i++) {
        span name = span_of_json(json_array_get(listed, i));
        out->failed |= json_object_setn_new_nocheck(names, name.data, name.size, json_null()) != 0;
    }
    return names;
}

static void write_key(buffer *out, const json_t *required, const char *key) {
    buffer_format(out, "%s%s: ", key, json_object_get(required, key) ? "" : "?");
}

static void write_nullable(buffer *out, const json_t *schema) {
    if (json_is_true(json_object_get(schema, "nullable"))) buffer_append_text(out, " | null");
}

static size_t character_count(span text) {
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++) count += (text.data[i] & 0xC0) != 0x80;
    return count;
}

static void write_array(buffer *out, const json_t *schema, int depth) {
    const json_t *items = json_object_get(schema, "items");
    size_t start = out->size;
    if (span_is(span_member(items, "type"), "string"))
        buffer_append_text(out, "string");
    else
        write_type(out, items, depth + 1);
    span item = span_from(span_of_buffer(out), start);
    if (span_is(item, "object | object") || character_count(item) > MAX_ITEM_CHARACTERS) {
        buffer_truncate(out, start);
        buffer_append_text(out, "any");
    }
    buffer_append_text(out, "[]");
    write_nullable(out, schema);
}

static void write_variants(buffer *out, const json_t *variants, int depth) {
    for (size_t i = 0; i < json_array_size(variants); i++) {
        const json_t *variant = json_array_get(variants, i);
        if (i) buffer_append_text(out, " | \n");
        write_type(out, variant, depth + 1);
        write_comment(out, variant, "");
        write_default(out, variant, "                    ", false);
    }
}

static void write_string(buffer *out, const json_t *schema) {
    const json_t *choices = json_object_get(schema, "enum");
    if (!json_array_size(choices)) {
        buffer_append_text(out, "string");
        write_nullable(out, schema);
        return;
    }
    buffer_append_text(out, "\"");
    write_joined(out, choices, "\" | \"");
    buffer_append_text(out, "\"");
}

static void write_object(buffer *out, const json_t *schema, int depth) {
    json_t *properties = json_object_get(schema, "properties"), *property;
    json_t *required = required_names(out, schema);
    const char *key, *separator = "{\n";
    json_object_foreach(properties, key, property) {
        buffer_append_text(out, separator);
        separator = ", ";
        write_key(out, required, key);
        buffer_append_text(out, "\n                ");
        write_type(out, property, depth + 1);
    }
    json_decref(required);
    buffer_append_text(out, json_object_size(properties) ? "}" : "object");
}

static void write_type(buffer *out, const json_t *schema, int depth) {
    if (depth > MAX_DEPTH) schema = NULL;
    const json_t *types = json_object_get(schema, "type");
    const json_t *variants = json_object_get(schema, "oneOf");
    span type = span_of_json(types);
    if (span_is(type, "array"))
        write_array(out, schema, depth);
    else if (json_array_size(types))
        write_joined(out, types, " | ");
    else if (json_array_size(variants))
        write_variants(out, variants, depth);
    else if (span_is(type, "string"))
        write_string(out, schema);
    else if (span_is(type, "object"))
        write_object(out, schema, depth);
    else if (span_is(type, "number") || span_is(type, "integer"))
        buffer_append_text(out, "number");
    else
        buffer_append_text(out, span_is(type, "boolean") ? "boolean" : "any");
}

static void write_function(buffer *out, const json_t *function) {
    const json_t *parameters = json_object_get(function, "parameters");
    json_t *properties = json_object_get(parameters, "properties"), *property;
    json_t *required = required_names(out, parameters);
    bool any = json_object_size(properties);
    write_comment(out, function, "\n");
    buffer_format(out, "type %s = (%s", span_member(function, "name").data, any ? "_: {\n" : "");
    const char *key;
    json_object_foreach(properties, key, property) {
        bool listed = json_array_size(json_object_get(property, "enum"));
        bool varied = !listed && json_array_size(json_object_get(property, "oneOf"));
        write_comment(out, property, "\n");
        write_key(out, required, key);
        write_type(out, property, 0);
        write_default(out, property, varied ? "" : ", ", listed || varied);
        buffer_append_text(out, ",\n");
    }
    json_decref(required);
    buffer_format(out, "%s) => any;\n\n", any ? "}" : "");
}

void typescript_declare_tools(buffer *out, const json_t *tools) {
    buffer_append_text(out, "## functions\n\nnamespace functions {\n\n");
    for (size_t i = 0; i < json_array_size(tools); i++)
        write_function(out, function_of(json_array_get(tools, i)));
    buffer_append_text(out, "} // namespace functions");
}
