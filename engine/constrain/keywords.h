// Which keywords a schema may use, and what their values must look like.
#pragma once

#include "constrain/demands.h"

// Refuses what is unknown, malformed or not enforced. Returns whether any keyword constrains the
// value by itself, rather than through other schemas.
bool keywords_check(schema_reader *reader, const json_t *schema);
// The types that the schema has keywords for.
int keywords_types(const json_t *schema);
// The types that the value of `type` names, or 0 if it is malformed.
int keywords_named_types(const json_t *type);
// What a $ref points to, or NULL after a refusal.
const json_t *keywords_resolve(schema_reader *reader, const json_t *reference);
