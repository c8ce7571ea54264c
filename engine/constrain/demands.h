// Reads JSON Schema: gathers all that a schema demands of one value, through $ref and allOf.
#pragma once

#include "base/json.h"

enum { MAX_DEMANDS = 16, MAX_INDIRECTION = 32 };

enum {
    TYPE_NULL = 1,
    TYPE_BOOLEAN = 2,
    TYPE_INTEGER = 4,
    TYPE_FRACTION = 8,
    TYPE_STRING = 16,
    TYPE_ARRAY = 32,
    TYPE_OBJECT = 64,
    TYPE_ANY = 127,
};

// Failure is sticky: once `failed` is set, the functions below do nothing of use, and quickly.
typedef struct {
    const json_t *root;
    int64_t work;  // bounds the time and memory that any schema can take
    bool failed;
    waste_error *error;
} schema_reader;

#define schema_refuse(reader, ...)                                                                 \
    ((reader)->failed = (reader)->failed || !fail((reader)->error, WASTE_INVALID, __VA_ARGS__))
// Counts a unit of work. False once anything has failed.
bool schema_work(schema_reader *reader);
// Counts memory as work too, so that the one limit bounds both.
void schema_spend(schema_reader *reader, size_t bytes);

// Schemas that a value must all meet. Each is an object with checked keywords, `false`, or an
// array of alternatives.
typedef struct {
    const json_t *parts[MAX_DEMANDS];
    int count;
} demands;

// A NULL schema demands nothing.
void demands_add(schema_reader *reader, demands *all, const json_t *schema);
// Removes and returns an array of alternatives, or NULL if there is none.
const json_t *demands_take_alternatives(demands *all);
// The next value of a keyword among the parts, or NULL. Start with `*cursor` at 0.
const json_t *demands_next(const demands *all, const char *keyword, int *cursor);
const json_t *demands_first(const demands *all, const char *keyword);

int demands_types(const demands *all);
// The types that the keywords suggest: `properties` without a `type` still means an object.
int demands_likely_types(const demands *all);
int type_of(const json_t *value);

// The values of an `enum` or a `const`, in turn; NULL past the last, and if there is neither.
const json_t *demands_listed_value(const demands *all, size_t index);
// Whether every `type`, `enum` and `const` allows the value.
bool demands_list(schema_reader *reader, const demands *all, const json_t *value);
// The same for a value from demands_listed_value(), without searching the list it came from.
bool demands_list_own(schema_reader *reader, const demands *all, const json_t *value);

// The names that an object must have, in turn; NULL past the last.
const json_t *demands_required_name(const demands *all, size_t index);
// With a NULL name, what is demanded of a property that no part lists.
demands demands_of_property(schema_reader *reader, const demands *all, waste_bytes name);
size_t demands_tuple_size(const demands *all);
demands demands_of_item(schema_reader *reader, const demands *all, size_t index);

// True only if no value can meet both. Looks `depth` properties and alternatives deep.
bool demands_exclude(schema_reader *reader, demands a, demands b, int depth);

static inline waste_bytes string_bytes(const json_t *string) {
    return (waste_bytes){json_string_value(string), json_string_length(string)};
}
