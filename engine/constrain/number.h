// JSON numbers within bounds, a byte at a time. A byte is taken only if the number can still end.
#pragma once

#include "base/json.h"

// A decimal in units of 1e-18, so that bounds and digits compare exactly.
typedef __int128 fixed;

typedef struct {
    fixed least, most;
    fixed step;        // every value is a multiple of this
    double low, high;  // the bounds again, for values too large or too small for a `fixed`
} number_rule;

typedef struct {
    uint64_t whole, fraction;
    int32_t phase;
    int16_t negative;
    int16_t digits;  // of the fraction, and then of the exponent
} number_state;

number_rule number_any(bool integer);
void number_at_least(number_rule *rule, const json_t *bound, bool exclusive);
void number_at_most(number_rule *rule, const json_t *bound, bool exclusive);
void number_multiple_of(number_rule *rule, int64_t factor);
bool number_exists(const number_rule *rule);
bool number_admits(const number_rule *rule, const json_t *value);

// Start from a zeroed state. After false, the state is spoilt.
bool number_step(const number_rule *rule, number_state *state, uint8_t byte);
bool number_is_whole(const number_rule *rule, const number_state *state);
