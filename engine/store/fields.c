#include "store/fields.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { KEY_SIZE = 64 };

void fields_fail(const fields *f, waste_status status, const char *format, ...) {
    if (!fields_ok(f)) return;
    char message[sizeof f->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    error_set(f->error, status, "%s: %s", f->name, message);
}

// Also gives the spelling that was found, or else the last one.
static json_t *find(const fields *f, const char *key, char spelling[KEY_SIZE]) {
    for (;; key++) {
        size_t length = strcspn(key, "|");
        spelling[0] = '\0';
        strncat(spelling, key, length < KEY_SIZE ? length : KEY_SIZE - 1);
        json_t *value = json_object_get(f->object, spelling);
        if (value && !json_is_null(value)) return value;
        key += length;
        if (!*key) return NULL;
    }
}

json_t *field(const fields *f, const char *key) {
    char spelling[KEY_SIZE];
    return find(f, key, spelling);
}

static void complain(const fields *f, const char *key, waste_status status, const char *problem) {
    char spelling[KEY_SIZE];
    const json_t *value = find(f, key, spelling);
    if (!value) {
        fields_fail(f, WASTE_DAMAGED, "%.*s is missing", (int)strcspn(key, "|"), key);
        return;
    }
    buffer shown = {0};
    json_append(&shown, value, JSON_COMPACT | JSON_REAL_PRECISION(9));
    fields_fail(f, status, "%s is %s, %s", spelling,
                !shown.failed && shown.size < 80 ? shown.data : "a long value", problem);
    buffer_free(&shown);
}

void field_refuse(const fields *f, const char *key) {
    complain(f, key, WASTE_UNSUPPORTED, "which is not implemented");
}

static json_t *field_of_type(const fields *f, const char *key, json_type type,
                             const char *problem) {
    json_t *value = field(f, key);
    if (!value || json_typeof(value) == type) return value;
    complain(f, key, WASTE_DAMAGED, problem);
    return NULL;
}

json_t *field_array(const fields *f, const char *key) {
    return field_of_type(f, key, JSON_ARRAY, "but must be an array");
}

fields field_object(const fields *f, const char *key) {
    return (fields){field_of_type(f, key, JSON_OBJECT, "but must be an object"), f->name, f->error};
}

static double read_number(const fields *f, const char *key, double fallback, double low,
                          double high, bool whole) {
    const json_t *value = field(f, key);
    double number = value ? json_number_value(value) : fallback;
    bool typed = !value || (json_is_number(value) && (!whole || number == floor(number)));
    if (typed && number >= low && number <= high) return number;
    char problem[96];
    snprintf(problem, sizeof problem, "but must be a %snumber from %.16g to %.16g",
             whole ? "whole " : "", low, high);
    complain(f, key, WASTE_DAMAGED, problem);
    return low;
}

int64_t field_int64(const fields *f, const char *key, int64_t fallback, int64_t low, int64_t high) {
    const int64_t exact = (INT64_C(1) << 53) - 1;  // in a double
    return (int64_t)read_number(f, key, (double)fallback, (double)low,
                                (double)(high < exact ? high : exact), true);
}

int field_int(const fields *f, const char *key, int fallback, int low, int high) {
    return (int)field_int64(f, key, fallback, low, high);
}

double field_number(const fields *f, const char *key, double fallback, double low, double high) {
    return read_number(f, key, fallback, low, high, false);
}

bool field_flag(const fields *f, const char *key, bool fallback) {
    const json_t *value = field(f, key);
    if (value && !json_is_boolean(value))
        complain(f, key, WASTE_DAMAGED, "but must be true or false");
    return value ? json_is_true(value) : fallback;
}

const char *field_text(const fields *f, const char *key, const char *fallback) {
    const json_t *value = field(f, key);
    const char *text = value ? json_string_value(value) : fallback;
    if (text && (!value || strlen(text) == json_string_length(value))) return text;
    complain(f, key, WASTE_DAMAGED, "but must be text");
    return "";
}

int choice_index(const char *choices, const char *word) {
    for (int index = 0;; index++, choices++) {
        size_t length = strcspn(choices, "|");
        if (strncmp(choices, word, length) == 0 && !word[length]) return index;
        choices += length;
        if (!*choices) return -1;
    }
}

int field_choice(const fields *f, const char *key, const char *choices) {
    int index = field(f, key) ? choice_index(choices, field_text(f, key, "")) : 0;
    if (index >= 0) return index;
    char problem[256];
    snprintf(problem, sizeof problem, "which is not implemented; only %s is", choices);
    complain(f, key, WASTE_UNSUPPORTED, problem);
    return 0;
}
