#include "constrain/demands.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "constrain/keywords.h"

enum { MAX_WORK = 4000000 };

bool schema_work(schema_reader *reader) {
    if (++reader->work > MAX_WORK) schema_refuse(reader, "it is too large or too intricate");
    return !reader->failed;
}

void schema_spend(schema_reader *reader, size_t bytes) {
    reader->work += (int64_t)(bytes / 8);
}

static void add_part(schema_reader *reader, demands *all, const json_t *part) {
    for (int i = 0; i < all->count; i++)
        if (all->parts[i] == part) return;
    if (all->count == MAX_DEMANDS)
        schema_refuse(reader, "more than %d schemas apply to one value", MAX_DEMANDS);
    else if (part)
        all->parts[all->count++] = part;
}

static void gather(schema_reader *reader, demands *all, const json_t *schema, int depth) {
    if (!schema || json_is_true(schema) || !schema_work(reader)) return;
    if (!json_is_object(schema) && !json_is_false(schema))
        schema_refuse(reader, "a schema must be an object or a boolean");
    if (depth == MAX_INDIRECTION)
        schema_refuse(reader, "\"$ref\" or \"allOf\" goes in a circle, or over %d deep", depth);
    if (keywords_check(reader, schema)) add_part(reader, all, schema);
    if (reader->failed) return;
    if (json_is_false(schema) || json_object_get(schema, "not"))
        add_part(reader, all, json_false());
    const json_t *reference = json_object_get(schema, "$ref");
    if (reference) gather(reader, all, keywords_resolve(reader, reference), depth + 1);
    const json_t *each = json_object_get(schema, "allOf");
    for (size_t i = 0; i < json_array_size(each); i++)
        gather(reader, all, json_array_get(each, i), depth + 1);
    const json_t *any = json_object_get(schema, "anyOf"), *one = json_object_get(schema, "oneOf");
    if (any) add_part(reader, all, any);
    if (one) add_part(reader, all, one);
    // The compiler finds the oneOf here, to check that its alternatives exclude one another.
    if (one) add_part(reader, all, schema);
}

void demands_add(schema_reader *reader, demands *all, const json_t *schema) {
    gather(reader, all, schema, 0);
}

const json_t *demands_take_alternatives(demands *all) {
    for (int i = 0; i < all->count; i++) {
        const json_t *part = all->parts[i];
        if (!json_is_array(part)) continue;
        for (all->count--; i < all->count; i++) all->parts[i] = all->parts[i + 1];
        return part;
    }
    return NULL;
}

const json_t *demands_next(const demands *all, const char *keyword, int *cursor) {
    const json_t *value = NULL;
    while (!value && *cursor < all->count)
        value = json_object_get(all->parts[(*cursor)++], keyword);
    return value;
}

const json_t *demands_first(const demands *all, const char *keyword) {
    return demands_next(all, keyword, &(int){0});
}

int demands_types(const demands *all) {
    int types = TYPE_ANY;
    for (int i = 0; i < all->count; i++) {
        const json_t *named = json_object_get(all->parts[i], "type");
        if (named) types &= keywords_named_types(named);
        if (json_is_false(all->parts[i])) return 0;
    }
    return types;
}

int demands_likely_types(const demands *all) {
    int types = demands_types(all), suggested = 0;
    for (int i = 0; i < all->count; i++) suggested |= keywords_types(all->parts[i]);
    return types == TYPE_ANY && suggested ? suggested : types;
}

int type_of(const json_t *value) {
    double number = json_number_value(value);
    if (json_is_number(value)) return number == floor(number) ? TYPE_INTEGER : TYPE_FRACTION;
    if (json_is_string(value)) return TYPE_STRING;
    if (json_is_array(value)) return TYPE_ARRAY;
    if (json_is_object(value)) return TYPE_OBJECT;
    return json_is_boolean(value) ? TYPE_BOOLEAN : TYPE_NULL;
}

const json_t *demands_listed_value(const demands *all, size_t index) {
    const json_t *only = demands_first(all, "const");
    if (only) return index == 0 ? only : NULL;
    return json_array_get(demands_first(all, "enum"), index);
}

static bool same_value(const json_t *a, const json_t *b) {
    if (json_is_number(a) && json_is_number(b) && json_typeof(a) != json_typeof(b))
        return json_number_value(a) == json_number_value(b);
    return json_equal(a, b);
}

static bool is_among(schema_reader *reader, const json_t *value, const json_t *values) {
    for (size_t i = 0; i < json_array_size(values) && schema_work(reader); i++)
        if (same_value(value, json_array_get(values, i))) return true;
    return false;
}

static bool lists(schema_reader *reader, const demands *all, const json_t *value,
                  const json_t *source) {
    const json_t *found;
    for (int at = 0; (found = demands_next(all, "const", &at));)
        if (!same_value(value, found)) return false;
    for (int at = 0; (found = demands_next(all, "enum", &at));)
        if (found != source && !is_among(reader, value, found)) return false;
    return demands_types(all) & type_of(value);
}

bool demands_list(schema_reader *reader, const demands *all, const json_t *value) {
    return lists(reader, all, value, NULL);
}

bool demands_list_own(schema_reader *reader, const demands *all, const json_t *value) {
    const json_t *source = demands_first(all, "const") ? NULL : demands_first(all, "enum");
    return lists(reader, all, value, source);
}

const json_t *demands_required_name(const demands *all, size_t index) {
    for (int i = 0; i < all->count; i++) {
        // A union's tag must be written even where it has a default, and so is not `required`.
        const json_t *tag =
            json_object_get(json_object_get(all->parts[i], "discriminator"), "propertyName");
        if (json_is_string(tag) && index-- == 0) return tag;
        const json_t *names = json_object_get(all->parts[i], "required");
        if (index < json_array_size(names)) return json_array_get(names, index);
        index -= json_array_size(names);
    }
    return NULL;
}

demands demands_of_property(schema_reader *reader, const demands *all, waste_bytes name) {
    demands child = {0};
    for (int i = 0; i < all->count; i++) {
        const json_t *listed =
            json_object_getn(json_object_get(all->parts[i], "properties"), name.data, name.size);
        demands_add(reader, &child,
                    listed ? listed : json_object_get(all->parts[i], "additionalProperties"));
    }
    return child;
}

// Before draft 2020-12, a tuple was `items` and the rest `additionalItems`.
static const json_t *tuple_of(const json_t *schema, const json_t **rest) {
    const json_t *items = json_object_get(schema, "items");
    *rest = json_is_array(items) ? json_object_get(schema, "additionalItems") : items;
    return json_is_array(items) ? items : json_object_get(schema, "prefixItems");
}

size_t demands_tuple_size(const demands *all) {
    size_t size = 0;
    const json_t *rest;
    for (int i = 0; i < all->count; i++)
        size = MAX(size, json_array_size(tuple_of(all->parts[i], &rest)));
    return size;
}

demands demands_of_item(schema_reader *reader, const demands *all, size_t index) {
    demands child = {0};
    for (int i = 0; i < all->count; i++) {
        const json_t *rest, *listed = json_array_get(tuple_of(all->parts[i], &rest), index);
        demands_add(reader, &child, listed ? listed : rest);
    }
    return child;
}

static bool values_exclude(schema_reader *reader, const demands *a, const demands *b) {
    const json_t *value;
    size_t i = 0;
    for (; (value = demands_listed_value(a, i)) && schema_work(reader); i++) {
        // Jansson would tell [1] from [1.0], so containers are told apart only by their type.
        bool is_container = type_of(value) & (TYPE_ARRAY | TYPE_OBJECT);
        if (is_container ? demands_types(b) & type_of(value) : demands_list(reader, b, value))
            return false;
    }
    return i > 0;
}

// Whether a property that `a` requires tells the two apart.
static bool property_excludes(schema_reader *reader, const demands *a, const demands *b,
                              int depth) {
    const json_t *name;
    for (size_t i = 0; (name = demands_required_name(a, i)) && schema_work(reader); i++)
        if (demands_exclude(reader, demands_of_property(reader, a, string_bytes(name)),
                            demands_of_property(reader, b, string_bytes(name)), depth))
            return true;
    return false;
}

static bool alternatives_exclude(schema_reader *reader, const json_t *alternatives,
                                 const demands *shared, const demands *other, int depth) {
    for (size_t i = 0; i < json_array_size(alternatives); i++) {
        demands one = *shared;
        demands_add(reader, &one, json_array_get(alternatives, i));
        if (!demands_exclude(reader, one, *other, depth)) return false;
    }
    return true;
}

bool demands_exclude(schema_reader *reader, demands a, demands b, int depth) {
    if (depth == 0 || !schema_work(reader)) return false;
    int types = demands_types(&a) & demands_types(&b);
    if (!types || values_exclude(reader, &a, &b) || values_exclude(reader, &b, &a)) return true;
    const json_t *alternatives = demands_take_alternatives(&a);
    if (alternatives) return alternatives_exclude(reader, alternatives, &a, &b, depth - 1);
    alternatives = demands_take_alternatives(&b);
    if (alternatives) return alternatives_exclude(reader, alternatives, &b, &a, depth - 1);
    return types == TYPE_OBJECT && (property_excludes(reader, &a, &b, depth - 1) ||
                                    property_excludes(reader, &b, &a, depth - 1));
}
