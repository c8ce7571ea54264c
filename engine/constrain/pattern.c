#include "constrain/pattern.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

#define HEX "[0-9a-fA-F]"
#define UUID(version) "^" HEX "{8}-" HEX "{4}-" version HEX "{3}-[89abAB]" HEX "{3}-" HEX "{12}$"
#define LEAP_YEAR "([1-9]\\d(0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00)"
#define DATE                                                                                       \
    "([1-9]\\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|"                 \
    "(0[13578]|1[02])-31)|" LEAP_YEAR "-02-29)"
#define CLOCK "([01]\\d|2[0-3]):[0-5]\\d"
#define TIME CLOCK ":[0-5]\\d(\\.\\d{1,6})?(Z|[+-]" CLOCK ")"
#define AMOUNT "\\d{1,6}"
#define HOURS "T(" AMOUNT "H(" AMOUNT "M(" AMOUNT "S)?)?|" AMOUNT "M(" AMOUNT "S)?|" AMOUNT "S)"
#define DAYS "(" AMOUNT "Y(" AMOUNT "M(" AMOUNT "D)?)?|" AMOUNT "M(" AMOUNT "D)?|" AMOUNT "D)"
#define OCTET "(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)"
#define HOST "([a-zA-Z0-9]+(-[a-zA-Z0-9]+)*\\.)+[a-zA-Z]{2,24}"
#define URI_TEXT "([\\w.~!$&'()*+,;=:@/?-]|%" HEX HEX ")*"

// Each matches the everyday part of its format, and nothing outside the format.
static const struct {
    const char *name, *source;
} formats[] = {
    {"date", "^" DATE "$"},
    {"time", "^" TIME "$"},
    {"date-time", "^" DATE "T" TIME "$"},
    {"duration", "^P(" DAYS "(" HOURS ")?|" HOURS "|" AMOUNT "W)$"},
    {"email", "^[\\w+'-]+(\\.[\\w+'-]+)*@" HOST "$"},
    {"uri", "^[a-z][a-z0-9+]*://" HOST "(:[1-9]\\d{0,3})?([/?]" URI_TEXT ")?(#" URI_TEXT ")?$"},
    {"ipv4", "^(" OCTET "\\.){3}" OCTET "$"},
    {"uuid", UUID("[1-8]")},
    {"uuid4", UUID("4")},
    {"password", NULL},
    {"binary", NULL},
    {"path", NULL},
};

bool pattern_of_format(const char *format, const char **source) {
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        *source = formats[i].source;
        if (strcmp(format, formats[i].name) == 0) return true;
    }
    return false;
}

// The subset construction. A set of nodes is a byte for each node.
typedef struct {
    const regex_node *nodes;
    int count;
    bool has_veto;
    buffer sets, states;
    json_t *numbers;  // of the states, by their sets
    uint8_t set[REGEX_MAX_NODES];
    int pending[REGEX_MAX_NODES];
} builder;

// Adds to the set what its nodes reach without reading a character.
static void close_set(builder *b, bool at_start, bool at_end) {
    int waiting = 0;
    for (int i = 0; i < b->count; i++)
        if (b->set[i]) b->pending[waiting++] = i;
    while (waiting) {
        int i = b->pending[--waiting];
        regex_kind kind = b->nodes[i].kind;
        bool passes = kind == REGEX_FORK || kind == REGEX_ENTRY ||
                      (kind == REGEX_START && at_start) || (kind == REGEX_END && at_end);
        int targets[] = {i + passes, i + b->nodes[i].offset};
        for (size_t t = 0; t < COUNT_OF(targets); t++) {
            if (!b->set[targets[t]]) b->pending[waiting++] = targets[t];
            b->set[targets[t]] = true;
        }
    }
}

static bool set_matches(builder *b, bool at_start) {
    close_set(b, at_start, true);
    for (int i = 0; i < b->count; i++)
        if (b->nodes[i].kind == (b->set[i] ? REGEX_VETO : REGEX_MATCH)) return false;
    return true;
}

// The number of the state for the set, which is added if it is new; or -1.
static int state_of_set(builder *b, bool at_start, waste_error *error) {
    close_set(b, at_start, false);
    for (int i = 0; i < b->count; i++)
        if (b->nodes[i].kind == REGEX_FORK || b->nodes[i].kind == REGEX_JUMP) b->set[i] = false;
    const char *key = (const char *)b->set;
    const json_t *known = json_object_getn(b->numbers, key, (size_t)b->count);
    if (known) return (int)json_integer_value(known);
    int number = (int)(b->states.size / sizeof(pattern));
    if (number == PATTERN_MAX_STATES) return fail(error, WASTE_INVALID, "it is too large") - 1;
    buffer_append(&b->sets, key, (size_t)b->count);
    pattern *state = buffer_extend(&b->states, sizeof *state);
    if (!state || b->sets.failed ||
        json_object_setn_new_nocheck(b->numbers, key, (size_t)b->count, json_integer(number)))
        return fail_memory(error) - 1;
    state->distance = set_matches(b, at_start) ? 0 : PATTERN_NEVER;
    return number;
}

// Dialects disagree on control characters. A veto needs exact classes, so then on more than those.
static bool is_offered(const builder *b, int symbol) {
    if (symbol == '\n' || symbol == PATTERN_NON_ASCII) return !b->has_veto;
    return symbol >= ' ' || symbol == '\t';
}

// The first symbol that every node treats as it does this one.
static int first_alike(const builder *b, int symbol) {
    for (int other = 0;; other++) {
        bool alike = is_offered(b, other) == is_offered(b, symbol);
        for (int i = 0; alike && i < b->count; i++)
            alike = symbol_set_has(b->nodes[i].symbols, other) ==
                    symbol_set_has(b->nodes[i].symbols, symbol);
        if (alike) return other;
    }
}

static int follow(builder *b, size_t state, int symbol, waste_error *error) {
    const char *from = b->sets.data + state * (size_t)b->count;
    memset(b->set, 0, (size_t)b->count);
    for (int i = 0; i < b->count && is_offered(b, symbol); i++)
        if (from[i] && symbol_set_has(b->nodes[i].symbols, symbol)) b->set[i + 1] = true;
    return state_of_set(b, false, error);
}

static bool add_states(builder *b, int64_t *work, waste_error *error) {
    for (int i = 0; i < b->count; i++) {
        b->set[i] = b->nodes[i].kind == REGEX_ENTRY;
        b->has_veto |= b->nodes[i].kind == REGEX_VETO;
    }
    int alike[PATTERN_SYMBOLS];
    for (int symbol = 0; symbol < PATTERN_SYMBOLS; symbol++) alike[symbol] = first_alike(b, symbol);
    if (state_of_set(b, true, error) < 0) return false;
    for (size_t state = 0; state < b->states.size / sizeof(pattern); state++) {
        uint16_t next[PATTERN_SYMBOLS] = {0};
        for (int symbol = 0; symbol < PATTERN_SYMBOLS; symbol++) {
            bool is_new = alike[symbol] == symbol;
            int target = is_new ? follow(b, state, symbol, error) : next[alike[symbol]];
            if (target < 0) return false;
            next[symbol] = (uint16_t)target;
            *work += is_new * (1 + b->count / 64);
        }
        memcpy(((pattern *)b->states.data)[state].next, next, sizeof next);
    }
    return true;
}

// States are numbered breadth first, so a few backward sweeps settle them.
static void measure_distances(pattern *states, size_t count, int64_t *work) {
    for (bool changed = true; changed; *work += (int64_t)count) {
        changed = false;
        for (pattern *state = states + count; state-- != states;) {
            for (int symbol = 0; symbol < PATTERN_SYMBOLS; symbol++) {
                int32_t onward = states[state->next[symbol]].distance;
                if (onward >= state->distance - 1) continue;
                state->distance = onward + 1;
                changed = true;
            }
        }
    }
}

pattern *pattern_new(const buffer *nodes, int64_t *work, waste_error *error) {
    builder b = {.nodes = (const regex_node *)nodes->data,
                 .count = (int)(nodes->size / sizeof(regex_node)),
                 .numbers = json_object()};
    if (b.numbers ? add_states(&b, work, error) : fail_memory(error))
        measure_distances((pattern *)b.states.data, b.states.size / sizeof(pattern), work);
    else
        buffer_free(&b.states);
    *work += (int64_t)(b.states.size / 8);
    json_decref(b.numbers);
    buffer_free(&b.sets);
    return (pattern *)b.states.data;
}
