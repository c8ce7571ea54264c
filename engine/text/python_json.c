#include "text/python_json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"

typedef struct {
    span key;
    const json_t *value;
} member;

void python_string(buffer *out, span text) {
    static const char escaped[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    buffer_append_text(out, "\"");
    size_t copied = 0;
    for (size_t at = 0; at < text.size; at++) {
        uint8_t byte = (uint8_t)text.data[at];
        if (byte >= ' ' && byte != '"' && byte != '\\') continue;
        buffer_append(out, text.data + copied, at - copied);
        copied = at + 1;
        const char *known = byte ? strchr(escaped, byte) : NULL;
        if (known)
            buffer_append(out, (char[]){'\\', letters[known - escaped]}, 2);
        else
            buffer_format(out, "\\u%04x", byte);
    }
    span_append(out, span_from(text, copied));
    buffer_append_text(out, "\"");
}

// The fewest digits that read back as `value`, and the power of ten of the first. Printing and
// reading share the locale's decimal point, which is then left out.
static int shortest_digits(double value, char digits[18], int *exponent) {
    char text[48];
    for (int precision = 0; precision < 17; precision++) {
        snprintf(text, sizeof text, "%.*e", precision, value);
        if (strtod(text, NULL) == value) break;
    }
    int count = 0;
    const char *at = text;
    for (; *at != 'e'; at++)
        if (*at >= '0' && *at <= '9') digits[count++] = *at;
    digits[count] = '\0';
    *exponent = (int)strtol(at + 1, NULL, 10);
    return count;
}

static void write_real(buffer *out, double value) {
    static const char zeros[] = "000000000000000";
    char digits[18];
    int exponent, count = shortest_digits(fabs(value), digits, &exponent), whole = exponent + 1;
    if (signbit(value)) buffer_append_text(out, "-");
    if (exponent < -4 || exponent >= 16)
        buffer_format(out, "%c%s%se%+03d", digits[0], count > 1 ? "." : "", digits + 1, exponent);
    else if (whole <= 0)
        buffer_format(out, "0.%.*s%s", -whole, zeros, digits);
    else if (count <= whole)
        buffer_format(out, "%s%.*s.0", digits, whole - count, zeros);
    else
        buffer_format(out, "%.*s.%s", whole, digits, digits + whole);
}

static int by_key(const void *a, const void *b) {
    return span_compare(((const member *)a)->key, ((const member *)b)->key);
}

// An array's members have no keys.
static buffer members_of(const json_t *container, python_layout layout) {
    buffer list = {0};
    size_t index, size;
    const char *key;
    json_t *value;
    json_array_foreach(container, index, value) {
        buffer_append(&list, &(member){.value = value}, sizeof(member));
    }
    json_object_keylen_foreach((json_t *)container, key, size, value) {
        buffer_append(&list, &(member){{key, size}, value}, sizeof(member));
    }
    if (layout == PYTHON_SORTED && json_is_object(container) && list.size)
        qsort(list.data, list.size / sizeof(member), sizeof(member), by_key);
    return list;
}

// Python indents without end, which lets a deep list grow five hundred times as long.
static void start_line(buffer *out, int depth) {
    enum { MOST_INDENTS = 32 };
    buffer_format(out, "\n%*s", 4 * MIN(depth, MOST_INDENTS), "");
}

static void write_value(buffer *out, const json_t *value, python_layout layout, int depth);

static void write_container(buffer *out, const json_t *value, python_layout layout, int depth) {
    buffer list = members_of(value, layout);
    const member *members = (const member *)list.data;
    size_t count = list.size / sizeof *members;
    buffer_append_text(out, json_is_object(value) ? "{" : "[");
    for (size_t i = 0; i < count; i++) {
        if (i) buffer_append_text(out, layout == PYTHON_SPACED ? ", " : ",");
        if (layout == PYTHON_INDENTED) start_line(out, depth + 1);
        if (members[i].key.data) {
            python_string(out, members[i].key);
            buffer_append_text(out, layout == PYTHON_SORTED ? ":" : ": ");
        }
        write_value(out, members[i].value, layout, depth + 1);
    }
    if (layout == PYTHON_INDENTED && count) start_line(out, depth);
    buffer_append_text(out, json_is_object(value) ? "}" : "]");
    out->failed |= list.failed;
    buffer_free(&list);
}

static void write_value(buffer *out, const json_t *value, python_layout layout, int depth) {
    switch (value ? json_typeof(value) : JSON_NULL) {
    case JSON_OBJECT:
    case JSON_ARRAY: write_container(out, value, layout, depth); break;
    case JSON_STRING: python_string(out, span_of_json(value)); break;
    case JSON_INTEGER: buffer_format(out, "%lld", (long long)json_integer_value(value)); break;
    case JSON_REAL: write_real(out, json_real_value(value)); break;
    case JSON_TRUE: buffer_append_text(out, "true"); break;
    case JSON_FALSE: buffer_append_text(out, "false"); break;
    case JSON_NULL: buffer_append_text(out, "null"); break;
    }
}

void python_json(buffer *out, const json_t *value, python_layout layout) {
    write_value(out, value, layout, 0);
}

void python_str(buffer *out, const json_t *value) {
    if (json_is_string(value))
        span_append(out, span_of_json(value));
    else if (json_is_boolean(value) || json_is_null(value))
        buffer_append_text(out, json_is_null(value)   ? "None"
                                : json_is_true(value) ? "True"
                                                      : "False");
    else
        python_json(out, value, PYTHON_SPACED);
}
