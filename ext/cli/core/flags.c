#include "cli/core/flags.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "cli/core/flag_table.h"
#include "cli/core/input.h"

// ---- Values ----

static json_t *read_number(const char *text) {
    char *end;
    errno = 0;
    long long integer = strtoll(text, &end, 10);
    if (end > text && !*end && !errno) return json_integer(integer);
    double real = strtod(text, &end);
    return end > text && !*end && isfinite(real) ? json_real(real) : NULL;
}

static json_t *read_count(const char *text) {
    json_t *count = read_number(text);
    json_int_t integer = json_integer_value(count);
    if (json_is_integer(count) && integer >= 0 && integer <= INT32_MAX) return count;
    json_decref(count);
    return NULL;
}

static json_t *read_json(const char *text, waste_error *error) {
    if (*text != '@') return json_parse(text, strlen(text), WASTE_INVALID, error);
    buffer file = {0};
    json_t *parsed = input_read_text(text + 1, &file, error)
                         ? json_parse(file.data, file.size, WASTE_INVALID, error)
                         : NULL;
    buffer_free(&file);
    return parsed;
}

static json_t *read_list(const char *text) {
    json_t *list = json_array();
    for (const char *start = text;; start++) {
        start += strspn(start, " ");
        size_t span = strcspn(start, ","), size = span;
        while (size && start[size - 1] == ' ') size--;
        if (json_array_append_new(list, json_stringn(start, size))) break;
        if (!*(start += span)) return list;
    }
    json_decref(list);
    return NULL;
}

static json_t *read_value(const flag *f, const char *text, waste_error *error) {
    json_t *read = NULL;
    const char *wanted = "UTF-8 text";
    switch (f->kind) {
    case FLAG_ON:
    case FLAG_OFF: return json_boolean(f->kind == FLAG_ON);
    case FLAG_JSON:
    case FLAG_OPTIONS: return read_json(text, error);
    case FLAG_LIST:
        if (*text == '[') return read_json(text, error);
        read = read_list(text);
        break;
    case FLAG_TEXT:
    case FLAG_TEXTS:  // a file's name need not be UTF-8
        read = f->target == TO_COMMAND ? json_string_nocheck(text) : json_string(text);
        break;
    case FLAG_NUMBER: wanted = "a number", read = read_number(text); break;
    case FLAG_COUNT: wanted = "a whole number", read = read_count(text); break;
    }
    if (!read) error_set(error, WASTE_INVALID, "\"%.60s\" is not %s", text, wanted);
    return read;
}

static bool store(json_t *target, const flag *f, json_t *read, waste_error *error) {
    if (f->kind == FLAG_OPTIONS)
        return json_object_update(target, read) == 0 ||
               fail(error, WASTE_INVALID, "a JSON object is needed");
    char key[32];
    snprintf(key, sizeof key, "%s", f->key ? f->key : f->name);
    for (char *dash; f->target != TO_COMMAND && (dash = strchr(key, '-'));) *dash = '_';
    if (f->kind != FLAG_TEXTS) return json_object_set(target, key, read) == 0 || fail_memory(error);
    if (!json_is_array(json_object_get(target, key)))
        json_object_set_new(target, key, json_array());
    return json_array_append(json_object_get(target, key), read) == 0 || fail_memory(error);
}

static bool apply(invocation *in, const flag *f, const char *text) {
    json_t *targets[] = {
        [TO_MODEL] = in->model_options, [TO_CALL] = in->options, [TO_COMMAND] = in->settings};
    json_t *read = read_value(f, text, &in->error);
    bool ok = read && store(targets[f->target], f, read, &in->error);
    json_decref(read);
    return ok || fail_within(&in->error, "--%s", f->name);
}

// ---- Arguments ----

static bool is_spelled(const char *name, const char *word, size_t size) {
    return name && strlen(name) == size && memcmp(name, word, size) == 0;
}

// Sets `*attached` to the value in "--name=value" or "-nvalue", or to NULL.
static const flag *find_flag(const command *of, const char *argument, const char **attached) {
    bool is_long = argument[1] == '-';
    const char *rest = argument + 2;
    size_t size = strcspn(rest, "=");
    *attached = is_long ? (rest[size] ? rest + size + 1 : NULL) : (*rest ? rest : NULL);
    for (const flag *f = FLAGS; f < FLAGS + FLAG_TOTAL; f++) {
        bool matches = is_long ? is_spelled(f->name, rest, size) || is_spelled(f->alias, rest, size)
                               : f->letter == argument[1];
        if (matches && f->groups & (of->flag_groups | FOR_ALL)) return f;
    }
    return NULL;
}

static bool take_flag(invocation *in, char **argv, int *index) {
    const char *argument = argv[*index], *text;
    const flag *f = find_flag(in->command, argument, &text);
    if (!f || (text && !f->placeholder))
        return fail(&in->error, WASTE_INVALID,
                    "%s has no flag %.60s; see `waste %s --help`. Text that starts with a dash "
                    "goes after --",
                    in->command->name, argument, in->command->name);
    if (f->placeholder && !text && !(text = argv[++*index]))
        return fail(&in->error, WASTE_INVALID, "%s needs a value: %s", argument, f->placeholder);
    return apply(in, f, text ? text : "");
}

static bool check_operands(invocation *in, int given) {
    const command *of = in->command;
    int most = 0, least = 0;
    for (const char *word = of->operands; *word; word += strspn(word, " ")) {
        most++;
        least += *word != '[';
        word += strcspn(word, " ");
    }
    if (given >= least && given <= most) return true;
    return fail(&in->error, WASTE_INVALID, "%s\nusage: waste %s %s",
                given < least ? "an argument is missing"
                              : "too many arguments; put quotes around text that has spaces",
                of->name, of->operands);
}

// Not getopt_long(): it takes abbreviations, which any new flag can break.
bool flags_parse(invocation *in, int argc, char **argv) {
    int given = 0;
    bool flags_ended = false;
    for (int i = 1; i < argc; i++) {
        if (flags_ended || argv[i][0] != '-' || !argv[i][1] || isspace((unsigned char)argv[i][1])) {
            if (given < MOST_OPERANDS) in->operands[given] = argv[i];
            given++;
        } else if (strcmp(argv[i], "--") == 0) {
            flags_ended = true;
        } else if (!take_flag(in, argv, &i)) {
            return false;
        }
    }
    return setting_is_on(in, "help") || check_operands(in, given);
}

void flags_print_help(const command *of) {
    printf("usage: waste %s %s [flags]\n\n%s\n\nflags:\n", of->name, of->operands, of->details);
    for (const flag *f = FLAGS; f < FLAGS + FLAG_TOTAL; f++) {
        if (!f->help || !(f->groups & (of->flag_groups | FOR_ALL))) continue;
        int width = f->letter ? printf("  -%c, ", f->letter) : printf("  ");
        if (f->alias && strlen(f->alias) < strlen(f->name)) width += printf("--%s, ", f->alias);
        width += printf("--%s %s", f->name, f->placeholder ? f->placeholder : "");
        printf("%*s%s\n", MAX(27 - width, 1), "", f->help);
    }
}
