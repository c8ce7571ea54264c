#include "text/bpe/splitter.h"

#include "base/numbers.h"

// PCRE2's own \s is ASCII, or with Unicode takes in U+180E as well.
#define SPACES "\\t-\\r\\x{85}\\p{Z}"

// Escapes whose meaning differs: the replacement outside a class, then inside one.
static const struct {
    const char *escape, *outside, *inside;
} rewrites[] = {
    {"\\s", "[" SPACES "]", SPACES},
    {"\\S", "[^" SPACES "]", "\\P{White_Space}"},
    {"\\d", "\\p{Nd}", "\\p{Nd}"},
    {"\\D", "\\P{Nd}", "\\P{Nd}"},
};

// What the two read differently, and no published tokenizer of ours needs.
static const char *const foreign_anywhere[] = {"\\w", "\\W", "\\b", "\\B", "\\h", "\\H", "\\v"};
static const char *const foreign_inside[] = {"&&", "["};
static const char *const foreign_outside[] = {"^", "$", "}+", "{,", "(?m"};

static const char *first_of(span text, const char *const *prefixes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (span_starts(text, span_of(prefixes[i]))) return prefixes[i];
    return NULL;
}

static bool rewrite_escape(buffer *out, span *source, bool inside) {
    for (size_t i = 0; i < COUNT_OF(rewrites); i++) {
        if (!span_skip(source, rewrites[i].escape)) continue;
        buffer_append_text(out, inside ? rewrites[i].inside : rewrites[i].outside);
        return true;
    }
    bool negated = span_skip(source, "\\P{");
    if (!negated && !span_skip(source, "\\p{")) return false;
    span name = span_cut(source, "}");
    // A bare script would mean Script_Extensions to PCRE2. Categories have one or two letters.
    buffer_format(out, "\\%c{%s%.*s}", negated ? 'P' : 'p', name.size > 2 ? "sc:" : "",
                  SPAN_QUOTED(name));
    return true;
}

static bool translate(buffer *out, span source, waste_error *error) {
    for (bool inside = false; source.size;) {
        if (rewrite_escape(out, &source, inside)) continue;
        const char *foreign = first_of(source, foreign_anywhere, COUNT_OF(foreign_anywhere));
        if (!foreign)
            foreign = inside ? first_of(source, foreign_inside, COUNT_OF(foreign_inside))
                             : first_of(source, foreign_outside, COUNT_OF(foreign_outside));
        if (foreign)
            return fail(error, WASTE_UNSUPPORTED, "'%s' in a splitting pattern is not implemented",
                        foreign);
        char next = source.data[0];
        if (next == '[' || next == ']') inside = next == '[';
        size_t size = MIN(source.size, next == '\\' ? 2u : 1u);
        buffer_append(out, source.data, size);
        source = span_from(source, size);
    }
    return buffer_extend(out, 0) || fail_memory(error);
}

static bool fail_pcre2(waste_error *error, waste_status status, const char *what, int code) {
    if (code == PCRE2_ERROR_NOMEMORY || code == PCRE2_ERROR_HEAP_FAILED) return fail_memory(error);
    PCRE2_UCHAR cause[128];
    pcre2_get_error_message(code, cause, sizeof cause);
    return fail(error, status, "%s: %s", what, (const char *)cause);
}

bool splitter_init(splitter *s, span source, waste_error *error) {
    buffer text = {0};
    bool ok = translate(&text, source, error);
    if (ok) {
        int code;
        PCRE2_SIZE offset;
        s->code = pcre2_compile((PCRE2_SPTR)text.data, text.size,
                                PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C, &code, &offset, NULL);
        ok = s->code || fail_pcre2(error, WASTE_UNSUPPORTED, "a splitting pattern", code);
    }
    s->compiled = ok && pcre2_jit_compile(s->code, PCRE2_JIT_COMPLETE) == 0;
    buffer_free(&text);
    return ok;
}

void splitter_free(splitter *s) {
    pcre2_code_free(s->code);
}

bool splitter_find(const splitter *s, span text, size_t start, pcre2_match_data *scratch,
                   span *match, waste_error *error) {
    int code = (s->compiled ? pcre2_jit_match
                            : pcre2_match)(s->code, (PCRE2_SPTR)text.data, text.size, start,
                                           PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, scratch, NULL);
    *match = span_from(text, text.size);
    if (code == PCRE2_ERROR_NOMATCH) return true;
    if (code < 0) return fail_pcre2(error, WASTE_BAD_INPUT, "the text cannot be split", code);
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(scratch);
    *match = (span){text.data + bounds[0], bounds[1] - bounds[0]};
    return true;
}
