#include "run/settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

enum { HIGHEST_CPU = 4095 };

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

// By hand, since strtod() follows the host's locale. Gives -1 where there is no number.
static double take_number(const char **text) {
    const char *at = *text;
    double value = 0, divisor = 1;
    if (!is_digit(*at) && !(*at == '.' && is_digit(at[1]))) return -1;
    for (; is_digit(*at); at++) value = value * 10 + (*at - '0');
    if (*at == '.')
        for (at++; is_digit(*at); at++, divisor *= 10) value = value * 10 + (*at - '0');
    *text = at;
    return value / divisor;
}

// Skips spaces, then the character in either case if it is there.
static bool take(const char **text, char lower) {
    *text += strspn(*text, " ");
    bool found = **text == lower || (lower >= 'a' && **text == lower - 'a' + 'A');
    *text += found && lower;
    return found;
}

static double parse_size(const char *text) {
    static const char UNITS[] = "kmgt";
    text += strspn(text, " ");
    double bytes = take_number(&text);
    for (int i = 0; UNITS[i]; i++)
        if (take(&text, UNITS[i])) {
            bytes *= (double)(KIB << 10 * i);
            take(&text, 'i');
            break;
        }
    take(&text, 'b');
    return take(&text, '\0') ? bytes : -1;
}

// Gives 0 for a value that is no size.
static int64_t size_of(const json_t *value) {
    double bytes =
        json_is_string(value) ? parse_size(json_string_value(value)) : json_number_value(value);
    return bytes >= 1 && bytes <= 0x1p60 ? (int64_t)bytes : 0;
}

static bool add_cpus(process_settings *settings, double first, double last) {
    if (!(first >= 0 && first <= last && last <= HIGHEST_CPU)) return false;
    if (first != (int)first || last != (int)last) return false;
    for (int cpu = (int)first; cpu <= (int)last; cpu++) {
        for (int i = 0; i < settings->cpu_count; i++)
            if (settings->cpus[i] == cpu) return false;
        if (settings->cpu_count == POOL_MAX_THREADS) return false;
        settings->cpus[settings->cpu_count++] = cpu;
    }
    return true;
}

static bool parse_cpu_list(const char *text, process_settings *settings) {
    do {
        text += strspn(text, " ");
        double first = take_number(&text);
        if (!add_cpus(settings, first, take(&text, '-') ? take_number(&text) : first)) return false;
    } while (take(&text, ','));
    return take(&text, '\0');
}

static bool read_cpus(const json_t *value, process_settings *settings) {
    settings->cpu_count = 0;
    if (json_is_string(value)) return parse_cpu_list(json_string_value(value), settings);
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *cpu = json_array_get(value, i);
        double number = json_is_number(cpu) ? json_number_value(cpu) : -1;
        if (!add_cpus(settings, number, number)) return false;
    }
    return json_is_array(value);
}

static bool is_size(const json_t *value) {
    return size_of(value) > 0;
}

static bool is_cpu_list(const json_t *value) {
    return read_cpus(value, &(process_settings){0});
}

static bool is_precision(const json_t *value) {
    return is_text(value, "fast") || is_text(value, "exact");
}

typedef struct {
    json_t *budget, *cpus, *precision;
    int64_t threads;
    model_settings model;
} spelt_settings;

#define AT(field) offsetof(spelt_settings, field)

static const option PROCESS_OPTIONS[] = {
    {"budget", OPTION_JSON, AT(budget), "a number of bytes or a size such as \"8G\"",
     .check = is_size},
    {"threads", OPTION_INTEGER, AT(threads), "an integer from 1 to 256", .least = 1,
     .most = POOL_MAX_THREADS},
    {"cpus", OPTION_JSON, AT(cpus), "at most 256 distinct CPUs, as in [0, 2] or \"0-3,8\"",
     .check = is_cpu_list},
    {0},
};

static const option MODEL_OPTIONS[] = {
    {"context", OPTION_INTEGER, AT(model.context), "an integer from 2 to 16777216", .least = 2,
     .most = 1 << 24},
    {"precision", OPTION_JSON, AT(precision), "\"fast\" or \"exact\"", .check = is_precision},
    {"verify", OPTION_BOOLEAN, AT(model.verify), .accepts = "true or false"},
    {"direct_io", OPTION_BOOLEAN, AT(model.direct_io), .accepts = "true or false"},
    {"lookahead", OPTION_BOOLEAN, AT(model.lookahead), .accepts = "true or false"},
    {"step_tokens", OPTION_INTEGER, AT(model.step_tokens), "an integer from 1 to 16384", .least = 1,
     .most = 16384},
    {0},
};

bool settings_read(const char *options, process_settings *of_process, model_settings *of_model,
                   waste_error *error) {
    spelt_settings spelt = {.model = {.verify = true, .direct_io = true, .lookahead = true}};
    option_group groups[2];
    size_t count = 0;
    if (of_model) groups[count++] = (option_group){MODEL_OPTIONS, &spelt};
    if (of_process) groups[count++] = (option_group){PROCESS_OPTIONS, &spelt};
    json_t *object = options_read(options, groups, count, error);
    if (!object) return false;

    spelt.model.exact = is_text(spelt.precision, "exact");
    if (of_model) *of_model = spelt.model;
    if (of_process) {  // a key that is there but null goes back to its default
        if (json_object_get(object, "budget")) of_process->budget = size_of(spelt.budget);
        if (json_object_get(object, "threads")) of_process->threads = (int)spelt.threads;
        if (json_object_get(object, "cpus")) read_cpus(spelt.cpus, of_process);
    }
    json_decref(object);
    return true;
}

size_text describe_size(int64_t bytes) {
    int64_t unit = bytes >= GIB ? GIB : MIB;
    size_text size;
    snprintf(size.text, sizeof size.text, "%" PRId64 ".%02d %s (%" PRId64 " bytes)", bytes / unit,
             (int)(bytes % unit * 100 / unit), unit == GIB ? "GiB" : "MiB", bytes);
    return size;
}
