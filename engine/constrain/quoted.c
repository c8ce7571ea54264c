#include "constrain/quoted.h"

#include <utf8proc.h>

#include "base/hash.h"
#include "base/numbers.h"

enum { BETWEEN, ESCAPE, UTF8_2, UTF8_3, UTF8_4, HEX, PAIR_BACKSLASH, PAIR_U, PAIR_HEX };
enum { HIGH_SURROGATES = 0xD800, LOW_SURROGATES = 0xDC00, AFTER_SURROGATES = 0xE000 };

static const char escape_letters[] = "\"\\/bfnrt", escape_codes[] = "\"\\/\b\f\n\r\t";

static uint32_t next_code(waste_bytes *text) {
    utf8proc_int32_t code;
    utf8proc_ssize_t size = utf8proc_iterate(text->data, (utf8proc_ssize_t)text->size, &code);
    size = MAX(size, 1);
    *text = (waste_bytes){(const char *)text->data + size, text->size - (size_t)size};
    return (uint32_t)code;
}

uint64_t quoted_hash(waste_bytes text) {
    uint64_t hash = 0;
    while (text.size) hash = hash_word(hash, next_code(&text));
    return hash;
}

static int32_t shortest_ending(const quoted_rule *rule, int shape_state) {
    return rule->shape ? rule->shape[shape_state].distance : 0;
}

static int state_after(const quoted_rule *rule, const quoted_state *state, uint32_t code) {
    return rule->shape ? rule->shape[state->shape_state].next[MIN(code, PATTERN_NON_ASCII)] : 0;
}

static bool can_take(const quoted_rule *rule, const quoted_state *state, uint32_t code) {
    return shortest_ending(rule, state_after(rule, state, code)) < rule->most - state->count;
}

static quoted_event take(const quoted_rule *rule, quoted_state *state, uint32_t code) {
    if (!can_take(rule, state, code)) return QUOTED_REFUSED;
    bool counting = rule->most != UNBOUNDED || state->count < rule->least;
    *state = (quoted_state){.count = state->count + counting,
                            .code = code,
                            .shape_state = (uint16_t)state_after(rule, state, code)};
    return QUOTED_CHARACTER;
}

static bool can_close(const quoted_rule *rule, const quoted_state *state) {
    return state->count >= rule->least && shortest_ending(rule, state->shape_state) == 0;
}

bool quoted_exists(const quoted_rule *rule) {
    int32_t shortest = shortest_ending(rule, 0);
    return shortest != PATTERN_NEVER && MAX(shortest, rule->least) <= rule->most;
}

bool quoted_admits(const quoted_rule *rule, const json_t *value) {
    quoted_state state = {0};
    for (waste_bytes text = {json_string_value(value), json_string_length(value)}; text.size;)
        if (take(rule, &state, next_code(&text)) == QUOTED_REFUSED) return false;
    return can_close(rule, &state);
}

// Whether the bits read so far can still become a character that this spelling may stand for.
static bool can_complete(const quoted_state *state, int bits) {
    static const struct {
        uint32_t least, most, first_gap;
    } spellings[] = {
        [UTF8_2] = {0x80, 0x7FF, HIGH_SURROGATES},
        [UTF8_3] = {0x800, 0xFFFF, HIGH_SURROGATES},
        [UTF8_4] = {0x10000, 0x10FFFF, HIGH_SURROGATES},
        [HEX] = {1, 0xFFFF, LOW_SURROGATES},  // SQLite would cut the text at a NUL
        [PAIR_HEX] = {LOW_SURROGATES, AFTER_SURROGATES - 1, AFTER_SURROGATES},
    };
    uint32_t low = state->code << bits * state->pending;
    uint32_t high = low + (1u << bits * state->pending) - 1;
    return high >= spellings[state->phase].least && low <= spellings[state->phase].most &&
           (low < spellings[state->phase].first_gap || high >= AFTER_SURROGATES);
}

static quoted_event enter(quoted_state *state, int phase, int pending, uint32_t code) {
    state->phase = (uint8_t)phase;
    state->pending = (uint8_t)pending;
    state->code = code;
    return QUOTED_PARTIAL;
}

static quoted_event add_bits(const quoted_rule *rule, quoted_state *state, int bits, int value) {
    enter(state, state->phase, state->pending - 1, state->code << bits | (uint32_t)value);
    if (value < 0 || !can_complete(state, bits)) return QUOTED_REFUSED;
    if (state->pending) return QUOTED_PARTIAL;
    if (state->phase == PAIR_HEX)
        return take(rule, state,
                    0x10000 + ((state->high_surrogate & 0x3FF) << 10 | (state->code & 0x3FF)));
    if (state->code < HIGH_SURROGATES || state->code >= LOW_SURROGATES)
        return take(rule, state, state->code);
    state->high_surrogate = state->code;
    return enter(state, PAIR_BACKSLASH, 0, 0);
}

static int hex_value(uint8_t byte) {
    if (byte >= '0' && byte <= '9') return byte - '0';
    byte |= 'a' ^ 'A';
    return byte >= 'a' && byte <= 'f' ? byte - 'a' + 10 : -1;
}

static quoted_event begin_character(const quoted_rule *rule, quoted_state *state, uint8_t byte) {
    if (byte == '"') return can_close(rule, state) ? QUOTED_CLOSED : QUOTED_REFUSED;
    if (byte == '\\') {
        for (const char *code = escape_codes; *code; code++)
            if (can_take(rule, state, (uint8_t)*code)) return enter(state, ESCAPE, 0, 0);
        return QUOTED_REFUSED;
    }
    if (byte < 0x80) return byte < ' ' ? QUOTED_REFUSED : take(rule, state, byte);
    if (byte < 0xC0 || byte >= 0xF8 || !can_take(rule, state, byte)) return QUOTED_REFUSED;
    int pending = 1 + (byte >= 0xE0) + (byte >= 0xF0);
    enter(state, UTF8_2 + pending - 1, pending, byte & 0x3Fu >> pending);
    return can_complete(state, 6) ? QUOTED_PARTIAL : QUOTED_REFUSED;
}

static quoted_event read_escape(const quoted_rule *rule, quoted_state *state, uint8_t byte) {
    if (byte == 'u' && !rule->shape) return enter(state, HEX, 4, 0);
    const char *letter = memchr(escape_letters, byte, sizeof escape_letters - 1);
    if (!letter) return QUOTED_REFUSED;
    return take(rule, state, (uint8_t)escape_codes[letter - escape_letters]);
}

quoted_event quoted_step(const quoted_rule *rule, quoted_state *state, uint8_t byte) {
    switch (state->phase) {
    case BETWEEN: return begin_character(rule, state, byte);
    case ESCAPE: return read_escape(rule, state, byte);
    case PAIR_BACKSLASH: return byte == '\\' ? enter(state, PAIR_U, 0, 0) : QUOTED_REFUSED;
    case PAIR_U: return byte == 'u' ? enter(state, PAIR_HEX, 4, 0) : QUOTED_REFUSED;
    case HEX:
    case PAIR_HEX: return add_bits(rule, state, 4, hex_value(byte));
    default: return add_bits(rule, state, 6, (byte & 0xC0) == 0x80 ? byte & 0x3F : -1);
    }
}
