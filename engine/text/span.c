#include "text/span.h"

#include "base/numbers.h"
#include "text/unicode.h"

int span_compare(span a, span b) {
    int order = memcmp(a.data, b.data, MIN(a.size, b.size));
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

size_t span_find(span s, const char *needle) {
    span wanted = span_of(needle);
    for (size_t at = 0; at < s.size; at++) {
        const char *next = memchr(s.data + at, needle[0], s.size - at);
        if (!next) break;
        at = (size_t)(next - s.data);
        if (span_starts(span_from(s, at), wanted)) return at;
    }
    return s.size;
}

bool span_has(span s, const char *needle) {
    return span_find(s, needle) < s.size;
}

span span_cut(span *s, const char *separator) {
    span before = {s->data, span_find(*s, separator)};
    *s = span_from(*s, MIN(s->size, before.size + strlen(separator)));
    return before;
}

bool span_skip(span *s, const char *prefix) {
    bool found = span_starts(*s, span_of(prefix));
    if (found) *s = span_from(*s, strlen(prefix));
    return found;
}

span span_trim(span s) {
    size_t start = 0, end = 0;
    for (size_t at = 0; at < s.size;) {
        unicode_char next = unicode_next(span_from(s, at));
        if (!unicode_is_space(next.code)) {
            if (!end) start = at;
            end = at + next.size;
        }
        at += next.size;
    }
    return (span){s.data + start, end - start};
}

span span_trim_start(span s, char byte) {
    while (s.size && s.data[0] == byte) s = span_from(s, 1);
    return s;
}

span span_trim_end(span s, char byte) {
    while (s.size && s.data[s.size - 1] == byte) s.size--;
    return s;
}
