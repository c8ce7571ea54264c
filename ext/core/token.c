#include "core/token.h"

#include <string.h>

#include "core/cell.h"

static const char QUOTES[] = "'\"`[";

static bool is_word_byte(char byte) {
    return (unsigned char)byte >= 0x80 || byte == '_' || byte == '$' ||
           (byte >= '0' && byte <= '9') || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

static const char *skip_past(const char *at, const char *end) {
    const char *found = strstr(at, end);
    return found ? found + strlen(end) : at + strlen(at);
}

static const char *skip_blanks(const char *at) {
    for (;;) {
        at += strspn(at, " \t\n\v\f\r");
        if (strncmp(at, "\xEF\xBB\xBF", 3) == 0)
            at += 3;
        else if (strncmp(at, "--", 2) == 0)
            at = skip_past(at, "\n");
        else if (strncmp(at, "/*", 2) == 0)
            at = skip_past(at + 2, "*/");
        else
            return at;
    }
}

// A parameter may end in brackets that hold anything, as in Tcl: $name(it's).
static const char *skip_parameter(const char *at) {
    for (at++; is_word_byte(*at) || *at == ':';) at++;
    return *at == '(' ? skip_past(at, ")") : at;
}

token token_after(token previous) {
    const char *start = skip_blanks(previous.text + previous.size), *end = start;
    if (!*start) return (token){start, 0};
    if (strchr(QUOTES, *start))
        end = skip_past(start + 1, (char[]){*start == '[' ? ']' : *start, '\0'});
    else if (strchr("$@:#", *start))
        end = skip_parameter(start);
    else
        while (is_word_byte(*end)) end++;
    return (token){start, end > start ? (size_t)(end - start) : 1};
}

bool token_is(token t, const char *word) {
    return t.size == strlen(word) && sqlite3_strnicmp(t.text, word, (int)t.size) == 0;
}

token token_first(const char *sql) {
    token first = token_after((token){sql, 0});
    while (token_is(first, ";")) first = token_after(first);
    return first;
}

token token_unquoted(token t) {
    return t.size >= 2 && strchr(QUOTES, *t.text) ? (token){t.text + 1, t.size - 2} : t;
}
