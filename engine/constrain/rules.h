// A schema, compiled: a graph in which each place that takes a value is a choice among rules.
#pragma once

#include "constrain/number.h"
#include "constrain/quoted.h"

enum {
    MAX_DEPTH = 32,   // of arrays and objects in a value
    MAX_RULES = 256,  // in one choice; an enum of any length is one rule
    IMPOSSIBLE = MAX_DEPTH + 1,
};

typedef struct choice choice;

// A listed property, or a position of a tuple.
typedef struct {
    const choice *value;
    bool required;
    int required_later;
    waste_bytes key;  // as it is written, up to the value
    uint64_t key_hash;
} member;

// The listed members come first and in order, then any number of others.
typedef struct {
    const member *members;
    int count;
    int required;
    const choice *others;  // or NULL
    int32_t least, most;   // entries in all
    quoted_rule other_keys;
    bool unique;  // no item repeats; each is then a string, listed or not
} container_rule;

typedef struct {
    const waste_bytes *texts;  // sorted and distinct
    int count;
} literal_rule;

typedef enum { RULE_LITERAL, RULE_NUMBER, RULE_STRING, RULE_ARRAY, RULE_OBJECT } rule_kind;

typedef struct {
    rule_kind kind;
    int height;  // the least nesting that a value needs, or IMPOSSIBLE
    union {
        literal_rule literal;
        number_rule number;
        quoted_rule string;
        container_rule container;
    };
} rule;

struct choice {
    rule *rules;
    int count;
    int height;  // of the lowest rule
};

typedef struct {
    const choice *root;
    buffer blocks;  // void *: all that the graph allocated
} rule_graph;

// Start from {0}, and free the graph after a failure too.
bool rule_graph_compile(rule_graph *graph, const json_t *schema, waste_error *error);
void rule_graph_free(rule_graph *graph);
