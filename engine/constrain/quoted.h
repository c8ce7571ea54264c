// The inside of a JSON string, a byte at a time. A byte is taken only if the string can still end.
#pragma once

#include "constrain/pattern.h"

enum { UNBOUNDED = INT32_MAX };

typedef struct {
    int32_t least, most;   // in code points
    const pattern *shape;  // or NULL for any text
} quoted_rule;

typedef struct {
    int32_t count;  // of code points, for as long as it matters
    uint32_t code;  // of the character being read, or else of the last one
    uint32_t high_surrogate;
    uint16_t shape_state;
    uint8_t phase;
    uint8_t pending;  // bytes or hex digits that the character still lacks
} quoted_state;

typedef enum { QUOTED_REFUSED, QUOTED_PARTIAL, QUOTED_CHARACTER, QUOTED_CLOSED } quoted_event;

bool quoted_exists(const quoted_rule *rule);
bool quoted_admits(const quoted_rule *rule, const json_t *value);

static inline bool quoted_can_grow(const quoted_rule *rule) {
    return !rule->shape && rule->most == UNBOUNDED;
}

// Start from a zeroed state, after the opening quote.
quoted_event quoted_step(const quoted_rule *rule, quoted_state *state, uint8_t byte);

static inline bool quoted_is_between_characters(const quoted_state *state) {
    return state->phase == 0;
}

// Folds hash_word() over the code points of UTF-8 text, starting from zero.
uint64_t quoted_hash(waste_bytes text);
