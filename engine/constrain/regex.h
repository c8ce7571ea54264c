// Parses regular expressions into a nondeterministic automaton. Where the dialects of ECMAScript
// and Python differ, it matches only what both do.
#pragma once

#include "base/buffer.h"

// A symbol is an ASCII character, or this one, which stands for all the others.
enum { PATTERN_NON_ASCII = 128, PATTERN_SYMBOLS };
enum { REGEX_MAX_NODES = 4096 };

typedef struct {
    unsigned __int128 ascii;
    bool others;
} symbol_set;

typedef enum {
    REGEX_SYMBOL,  // goes to the next node on one of `symbols`
    REGEX_FORK,    // goes to the next node and to `offset`
    REGEX_JUMP,
    REGEX_START,  // goes to the next node at the start of the text
    REGEX_END,    // likewise at its end
    REGEX_ENTRY,  // where one condition on the text begins
    REGEX_MATCH,  // must be reached
    REGEX_VETO,   // must not be reached
} regex_kind;

typedef struct {
    symbol_set symbols;
    regex_kind kind;
    int offset;  // relative, so that a run of nodes can be moved or copied
} regex_node;

// Appends the regex_nodes of the conditions under which a text contains a match.
// Adds its effort to `*work`.
bool regex_parse(waste_bytes source, buffer *nodes, int64_t *work, waste_error *error);
// Appends the condition that a text has this many characters or more.
bool regex_at_least(int length, buffer *nodes, waste_error *error);

static inline bool symbol_set_has(symbol_set set, int symbol) {
    return symbol == PATTERN_NON_ASCII ? set.others : set.ascii >> symbol & 1;
}
