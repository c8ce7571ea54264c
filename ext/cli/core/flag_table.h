// What a row of the table of flags says.
#pragma once

#include "cli/core/invocation.h"

typedef enum {
    FLAG_ON,
    FLAG_OFF,
    FLAG_TEXT,
    FLAG_TEXTS,    // repeated, it adds to an array
    FLAG_LIST,     // separated by commas, or a JSON array
    FLAG_NUMBER,   // whose range is for SQL to check
    FLAG_COUNT,    // an integer from 0
    FLAG_JSON,     // itself, or @FILE
    FLAG_OPTIONS,  // like FLAG_JSON, and merged into the options
} flag_kind;

typedef enum { TO_MODEL, TO_CALL, TO_COMMAND } flag_target;

typedef struct {
    const char *name;
    const char *placeholder;  // NULL if it takes no value
    flag_kind kind;
    flag_target target;
    unsigned groups;
    const char *help;  // NULL leaves it out of the help
    const char *key;   // if not the name with underscores for dashes
    const char *alias;
    char letter;
} flag;

extern const flag FLAGS[];
extern const size_t FLAG_TOTAL;
