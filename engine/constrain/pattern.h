// The texts that meet several regular expressions at once, as a deterministic automaton.
#pragma once

#include "base/json.h"
#include "constrain/regex.h"

enum { PATTERN_MAX_STATES = 4096, PATTERN_NEVER = INT32_MAX };

// One state. An automaton is an array of them that starts at the first.
typedef struct {
    int32_t distance;  // the fewest characters to a match, or PATTERN_NEVER
    uint16_t next[PATTERN_SYMBOLS];
} pattern;

// Takes what regex_parse() made. The result is from malloc(). Adds its effort to `*work`.
pattern *pattern_new(const buffer *nodes, int64_t *work, waste_error *error);

// Finds the expression for a string `format`; it is NULL for a format that constrains nothing.
bool pattern_of_format(const char *format, const char **source);
