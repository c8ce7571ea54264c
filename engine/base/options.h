// Reads a JSON object of options into structs, as tables describe them.
#pragma once

#include "base/json.h"

typedef enum {
    OPTION_BOOLEAN,  // bool; 0 and 1 pass too, since SQL has nothing better
    OPTION_INTEGER,  // int64_t within [least, most]
    OPTION_REAL,     // double within [least, most]
    OPTION_JSON,     // json_t *, borrowed from the object, that passes `check`
} option_kind;

typedef struct {
    const char *name;
    option_kind kind;
    size_t offset;
    const char *accepts;  // ends the sentence "it must be ..."
    double least, most;
    bool (*check)(const json_t *value);
} option;

typedef struct {
    const option *table;  // ends with an entry that has no name
    void *target;         // holds the defaults, which a JSON null leaves alone
} option_group;

// Gives the parsed object, which the caller releases once done with the borrowed values.
json_t *options_read(const char *text, const option_group *groups, size_t group_count,
                     waste_error *error);

bool is_text(const json_t *value, const char *text);
bool is_array_of(const json_t *value, bool (*check)(const json_t *element));
