// The tokens of SQL text, for looking at it without preparing it. It is split exactly where SQLite
// splits it, or a call could hide in what we took for a string.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *text;
    size_t size;  // 0 at the end
} token;

// The first that is not a semicolon.
token token_first(const char *sql);
token token_after(token previous);
// In either case.
bool token_is(token t, const char *word);
token token_unquoted(token t);
