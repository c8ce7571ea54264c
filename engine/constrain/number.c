#include "constrain/number.h"

#include <math.h>

#include "base/numbers.h"

enum { FRACTION_DIGITS = 18, EXPONENT_DIGITS = 2 };
enum { START, SIGNED, WHOLE, FRACTION, EXPONENT_SIGN, EXPONENT };

#define ONE ((fixed)INT64_C(1000000000000000000))
#define LARGEST (INT64_MAX * ONE)  // so that SQLite reads every integer as one
#define EXACT_INTEGERS 0x1p53      // doubles have no fraction from here on

static int64_t power_of_ten(int exponent) {
    int64_t power = 1;
    while (exponent-- > 0) power *= 10;
    return power;
}

// The least decimal that a reader, rounding to a double, takes to be at least `bound`; or one a
// little above it. Short decimals such as 0.1 are found exactly.
static fixed decimal_at_least(double bound) {
    if (fabs(bound) >= EXACT_INTEGERS) return (fixed)fmax(-1e19, fmin(bound, 1e19)) * ONE;
    for (int digits = 0; digits <= FRACTION_DIGITS; digits++) {
        double scale = (double)power_of_ten(digits), scaled = round(bound * scale);
        if (fabs(scaled) < EXACT_INTEGERS && scaled / scale == bound)
            return (fixed)scaled * power_of_ten(FRACTION_DIGITS - digits);
    }
    return (fixed)ceil(nextafter(bound * 1e18, INFINITY));
}

// The least value that `sign * bound` allows as a lower bound.
static fixed lower_limit(const json_t *bound, int sign, bool exclusive) {
    double value = sign * json_number_value(bound);
    if (json_is_integer(bound) && fabs(value) >= EXACT_INTEGERS)
        return ((fixed)json_integer_value(bound) * sign + exclusive) * ONE;
    if (!exclusive) return decimal_at_least(value);
    return MAX(decimal_at_least(nextafter(value, INFINITY)), decimal_at_least(value) + 1);
}

number_rule number_any(bool integer) {
    return (number_rule){.least = -LARGEST - ONE,
                         .most = LARGEST,
                         .step = integer ? ONE : 1,
                         .low = -INFINITY,
                         .high = INFINITY};
}

void number_at_least(number_rule *rule, const json_t *bound, bool exclusive) {
    fixed least = lower_limit(bound, 1, exclusive);
    double low = json_number_value(bound);
    rule->least = MAX(rule->least, least);
    rule->low = fmax(rule->low, exclusive ? nextafter(low, INFINITY) : low);
}

void number_at_most(number_rule *rule, const json_t *bound, bool exclusive) {
    fixed most = -lower_limit(bound, -1, exclusive);
    double high = json_number_value(bound);
    rule->most = MIN(rule->most, most);
    rule->high = fmin(rule->high, exclusive ? nextafter(high, -INFINITY) : high);
}

void number_multiple_of(number_rule *rule, int64_t factor) {
    fixed step = MAX(rule->step / ONE, 1), divisor = step;
    for (fixed rest = factor; rest;) {
        fixed next = divisor % rest;
        divisor = rest;
        rest = next;
    }
    // Past the largest value, any step leaves only zero.
    rule->step = MIN(step / divisor * factor, (fixed)INT64_MAX + 2) * ONE;
}

// Whether the rule allows a value of this sign with a magnitude from `low` to `high`.
static bool allows_between(const number_rule *rule, bool negative, fixed low, fixed high) {
    low = MAX(low, negative ? MAX(-rule->most, 1) : rule->least);
    high = MIN(high, negative ? -rule->least : rule->most);
    return low <= high && (rule->step == 1 || high - high % rule->step >= low);
}

static bool allows_sign(const number_rule *rule, bool negative) {
    return allows_between(rule, negative, 0, LARGEST + ONE);
}

bool number_exists(const number_rule *rule) {
    return allows_sign(rule, false) || allows_sign(rule, true);
}

bool number_admits(const number_rule *rule, const json_t *value) {
    if (json_is_integer(value)) {
        fixed exact = json_integer_value(value) * ONE;
        return exact >= rule->least && exact <= rule->most && exact % rule->step == 0;
    }
    double real = json_real_value(value);
    fixed factor = rule->step / ONE;
    return real >= rule->low && real <= rule->high &&
           (factor == 0 || fmod(real, (double)factor) == 0);
}

static fixed magnitude(const number_state *state) {
    return state->whole * ONE + state->fraction;
}

bool number_is_whole(const number_rule *rule, const number_state *state) {
    if (state->phase != WHOLE && state->digits == 0) return false;
    return allows_between(rule, state->negative, magnitude(state), magnitude(state));
}

static bool take_whole_digit(const number_rule *rule, number_state *state, int digit) {
    if (state->phase == WHOLE && (state->whole == 0 || state->whole > INT64_MAX / 10)) return false;
    state->phase = WHOLE;
    state->whole = state->whole * 10 + (uint64_t)digit;
    // Try each count of digits that may yet come before the point.
    for (fixed low = magnitude(state), width = ONE; low <= LARGEST + ONE; low *= 10, width *= 10) {
        if (allows_between(rule, state->negative, low, low + width - 1)) return true;
        if (low == 0) break;
    }
    return false;
}

static bool fraction_can_end(const number_rule *rule, const number_state *state) {
    fixed width = power_of_ten(FRACTION_DIGITS - state->digits);
    return allows_between(rule, state->negative, magnitude(state), magnitude(state) + width - 1);
}

static bool take_digit(const number_rule *rule, number_state *state, int digit) {
    if (state->phase <= WHOLE) return take_whole_digit(rule, state, digit);
    if (state->phase == FRACTION) {
        if (++state->digits > FRACTION_DIGITS) return false;
        state->fraction += (uint64_t)(digit * power_of_ten(FRACTION_DIGITS - state->digits));
        return fraction_can_end(rule, state);
    }
    state->phase = EXPONENT;
    return ++state->digits <= EXPONENT_DIGITS;
}

// An exponent is offered only where none can leave the bounds.
static bool allows_any_exponent(const number_rule *rule, bool negative) {
    double smallest = negative ? -rule->high : rule->low;
    double largest = negative ? -rule->low : rule->high;
    return rule->step == 1 && smallest < 1e-120 && largest > 1e120;
}

bool number_step(const number_rule *rule, number_state *state, uint8_t byte) {
    if (byte >= '0' && byte <= '9') return take_digit(rule, state, byte - '0');
    if (byte == '-' && state->phase == START) {
        *state = (number_state){.phase = SIGNED, .negative = true};
        return allows_sign(rule, true);
    }
    if (byte == '.' && state->phase == WHOLE) {
        state->phase = FRACTION;
        return rule->step == 1 && state->whole < (uint64_t)EXACT_INTEGERS &&
               fraction_can_end(rule, state);
    }
    if ((byte == 'e' || byte == 'E') && state->phase <= FRACTION) {
        if (!number_is_whole(rule, state)) return false;
        state->phase = EXPONENT_SIGN;
        state->digits = 0;
        return allows_any_exponent(rule, state->negative);
    }
    if ((byte != '-' && byte != '+') || state->phase != EXPONENT_SIGN) return false;
    state->phase = EXPONENT;
    return true;
}
