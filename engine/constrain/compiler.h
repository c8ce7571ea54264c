// What the parts of the schema compiler share. Failure is sticky, in `reader`.
#pragma once

#include "constrain/demands.h"
#include "constrain/rules.h"

typedef struct {
    schema_reader reader;
    rule_graph *graph;
    buffer places;         // each choice with its demands, in the order they were met
    json_t *numbers;       // of the places, by their demands
    size_t current;        // the place being compiled
    const char *entering;  // the name of a place within it whose demands are being gathered
} compiler;

// Records a failed allocation unless `succeeded`. False once anything has failed.
bool compiler_allocated(compiler *c, bool succeeded);
// Makes a block from malloc() the graph's. A NULL block, or a NULL result, is a failure.
void *compiler_keep(compiler *c, void *block);
// Names the place that comes next, for messages: a property's key as it is written, ".*" or "[]".
void compiler_enter(compiler *c, const char *name);
// That place's choice. It is filled in later, which is what lets schemas be recursive.
const choice *compiler_choice(compiler *c, const demands *all);
// The tightest values of a pair of keywords such as minItems and maxItems.
void compiler_counts(const demands *all, const char *min_keyword, const char *max_keyword,
                     int32_t *least, int32_t *most);

// ---- scalars.c ----

number_rule compile_number(const demands *all, bool integer);
quoted_rule compile_string(compiler *c, const demands *all);
// Appends to `values` each const json_t * of an enum or const that meets all the demands.
void compile_listed_values(compiler *c, const demands *all, buffer *values);
// The value as the model must write it, followed by `suffix`.
waste_bytes compile_text(compiler *c, const json_t *value, const char *suffix);
literal_rule compile_literals(compiler *c, const buffer *values);

// ---- containers.c ----

container_rule compile_array(compiler *c, const demands *all);
container_rule compile_object(compiler *c, const demands *all);
