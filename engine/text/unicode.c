#include "text/unicode.h"

#include <stdlib.h>
#include <utf8proc.h>

// utf8proc orders a run of marks in quadratic time.
enum { MAX_MARKS_IN_A_ROW = 1024 };

unicode_char unicode_next(span text) {
    const uint8_t *bytes = (const uint8_t *)text.data;
    uint8_t lead = bytes[0];
    if (lead < 0x80) return (unicode_char){lead, 1};
    if (lead < 0xC2 || lead > 0xF4) return (unicode_char){UNICODE_INVALID, 1};
    size_t size = 2 + (size_t)(lead >= 0xE0) + (size_t)(lead >= 0xF0);
    // The second byte's range rules out overlong forms, surrogates and codes past U+10FFFF.
    uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    int32_t code = lead & 0x7F >> size;
    for (size_t i = 1; i < size; i++, low = 0x80, high = 0xBF) {
        if (i == text.size) return (unicode_char){UNICODE_CUT_SHORT, i};
        if (bytes[i] < low || bytes[i] > high) return (unicode_char){UNICODE_INVALID, i};
        code = code << 6 | (bytes[i] & 0x3F);
    }
    return (unicode_char){code, size};
}

bool unicode_is_space(int32_t code) {
    if (code <= 0x85)
        return (code >= '\t' && code <= '\r') || (code >= 0x1C && code <= ' ') || code == 0x85;
    utf8proc_category_t category = utf8proc_category(code);
    return category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP;
}

static size_t skip_ascii(span text, size_t at) {
    for (uint64_t word; at + sizeof word <= text.size; at += sizeof word) {
        memcpy(&word, text.data + at, sizeof word);
        if (word & 0x8080808080808080u) break;
    }
    while (at < text.size && (uint8_t)text.data[at] < 0x80) at++;
    return at;
}

size_t unicode_valid_size(span text) {
    size_t at = 0;
    while ((at = skip_ascii(text, at)) < text.size) {
        unicode_char next = unicode_next(span_from(text, at));
        if (next.code < 0) break;
        at += next.size;
    }
    return at;
}

size_t unicode_repair_part(buffer *out, span text) {
    for (;;) {
        size_t valid = unicode_valid_size(text);
        buffer_append(out, text.data, valid);
        text = span_from(text, valid);
        if (!text.size) return 0;
        unicode_char fault = unicode_next(text);
        if (fault.code == UNICODE_CUT_SHORT) return fault.size;
        buffer_append_text(out, REPLACEMENT_CHARACTER);
        text = span_from(text, fault.size);
    }
}

void unicode_repair(buffer *out, span text) {
    if (unicode_repair_part(out, text)) buffer_append_text(out, REPLACEMENT_CHARACTER);
}

static bool is_mark(int32_t code) {
    utf8proc_category_t category = utf8proc_category(code);
    return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_MC;
}

// Whether the character is its own NFC and never joins the one before it.
static bool stands_alone(int32_t code) {
    bool syllable = code >= 0xAC00 && code <= 0xD7A3;
    // U+11A7 is no final consonant, but utf8proc before 2.10 takes it for one and loses it.
    bool joining_jamo = code >= 0x1161 && code <= 0x11C2 && code != 0x11A7;
    if (code < 0x300 || syllable) return true;
    return !joining_jamo && !is_mark(code) &&
           utf8proc_get_property(code)->decomp_seqindex == UINT16_MAX;
}

static bool compose_cluster(buffer *out, span cluster, waste_error *error) {
    utf8proc_uint8_t *composed;
    utf8proc_ssize_t size =
        utf8proc_map((const utf8proc_uint8_t *)cluster.data, (utf8proc_ssize_t)cluster.size,
                     &composed, UTF8PROC_STABLE | UTF8PROC_COMPOSE);
    if (size < 0) return fail_memory(error);
    buffer_append(out, composed, (size_t)size);
    free(composed);
    return true;
}

// Most text is composed already, so only the clusters that might change go through utf8proc.
bool unicode_compose(buffer *out, span text, waste_error *error) {
    size_t copied = 0, at = 0;
    while ((at = skip_ascii(text, at)) < text.size) {
        size_t start = at;
        for (int marks = 0; at < text.size;) {
            unicode_char next = unicode_next(span_from(text, at));
            if (stands_alone(next.code)) break;
            marks = is_mark(next.code) ? marks + 1 : 0;
            if (marks > MAX_MARKS_IN_A_ROW)
                return fail(error, WASTE_BAD_INPUT,
                            "the text has more than %d combining marks in a row",
                            MAX_MARKS_IN_A_ROW);
            at += next.size;
        }
        if (at == start) {
            at += unicode_next(span_from(text, at)).size;
            continue;
        }
        while (start > copied && (text.data[--start] & 0xC0) == 0x80) continue;  // to the base
        buffer_append(out, text.data + copied, start - copied);
        if (!compose_cluster(out, (span){text.data + start, at - start}, error)) return false;
        copied = at;
    }
    span_append(out, span_from(text, copied));
    return !out->failed || fail_memory(error);
}
