// Follows JSON text through a graph of rules, a byte at a time.
//
// Alternatives are followed side by side, each as one reading of the text. A byte is taken only
// by readings that can still end in a valid value, so there are no dead ends. Whitespace is fixed:
// one space after each comma and colon, and none elsewhere.
#pragma once

#include "constrain/rules.h"

// Running out of memory is sticky, and looks like a refused byte until parser_failed() is asked.
typedef struct {
    buffer readings;  // those of the text taken so far, then those of the text being tried
    buffer frames;    // the containers around them, shared and never changed
    uint32_t taken_readings, taken_frames;
} parser;

// Some readings. Stepping from a set discards every set made after it, as in a depth-first search.
typedef struct {
    uint32_t first, end;
    uint32_t readings_kept, frames_kept;
} reading_set;

void parser_start(parser *p, const choice *root);
void parser_free(parser *p);
bool parser_failed(const parser *p);

// The readings of the text taken so far: all of them, or one.
reading_set parser_readings(const parser *p);
reading_set parser_reading(const parser *p, uint32_t index);
reading_set parser_step(parser *p, reading_set from, uint8_t byte);
// Moves past the text, or returns false and stays.
bool parser_take(parser *p, waste_bytes text);

// Whether one of the readings is a whole value.
bool parser_is_whole(const parser *p, reading_set set);
// Whether no byte can follow the text taken so far.
bool parser_is_over(const parser *p);
// If a reading is inside a string, gives that string's rule and state. Otherwise returns NULL.
const quoted_rule *parser_string(const parser *p, uint32_t index, quoted_state *state);
// Parsers of one graph that have equal digests accept the same texts.
uint64_t parser_digest(const parser *p);

static inline bool reading_set_is_empty(reading_set set) {
    return set.first == set.end;
}
