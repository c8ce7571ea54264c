#include "text/bpe/tables.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "text/unicode.h"

// A NUL follows the file, and ends every loop here.
static const char *skip_space(const char *at) {
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t') at++;
    return at;
}

static bool take(const char **at, char wanted) {
    *at = skip_space(*at);
    if (**at != wanted) return false;
    ++*at;
    return true;
}

// From just inside a string to just past it.
static const char *skip_string(const char *at) {
    for (; *at && *at != '"'; at++) at += at[0] == '\\' && at[1];
    return *at ? at + 1 : at;
}

json_t *bpe_tables_cut(span file, bpe_tables *tables, waste_error *error) {
    *tables = (bpe_tables){span_of(""), span_of(""), 0};
    buffer rest = {0};
    const char *copied = file.data;
    span keys[3] = {span_of(""), span_of(""), span_of("")};  // the latest string at each depth
    span *inside = NULL;
    size_t depth = 0;
    for (const char *at = file.data; *(at = skip_space(at));) {
        const char *start = at++;
        if (*start == '"') {
            at = skip_string(at);
            if (depth < COUNT_OF(keys)) keys[depth] = (span){start, (size_t)(at - start)};
        } else if (*start == ',') {
            tables->merge_bound += inside == &tables->merges && depth == 3;
        } else if (*start == '{' || *start == '[') {
            if (depth++ != 2 || !span_is(keys[1], "\"model\"")) continue;
            if (span_is(keys[2], "\"vocab\"")) inside = &tables->vocab;
            if (span_is(keys[2], "\"merges\"")) inside = &tables->merges;
            if (inside) *inside = (span){start, 0};
        } else if ((*start == '}' || *start == ']') && --depth == 2 && inside) {
            inside->size = (size_t)(at - inside->data);
            buffer_append(&rest, copied, (size_t)(inside->data - copied));
            buffer_append_text(&rest, "null");
            copied = at;
            inside = NULL;
        }
    }
    tables->merge_bound++;
    span_append(&rest, span_from(file, (size_t)(copied - file.data)));
    json_t *value = NULL;
    if (rest.failed)
        (void)fail_memory(error);
    else
        value = json_parse(rest.data, rest.size, WASTE_DAMAGED, error);
    buffer_free(&rest);
    return value;
}

// GPT-2's alphabet: printable Latin-1 stands for itself, and the other bytes follow U+00FF.
static int byte_of(int32_t code) {
    if ((code > ' ' && code < 0x7F) || (code > 0xA0 && code <= 0xFF && code != 0xAD)) return code;
    if (code >= 0x100 && code <= 0x120) return code - 0x100;
    if (code >= 0x121 && code <= 0x142) return code - 0x121 + 0x7F;
    return code == 0x143 ? 0xAD : -1;
}

static int32_t read_character(const char **at) {
    const char *start = *at;
    if (*start != '\\') {
        unicode_char next = unicode_next((span){start, 4});
        *at += next.size;
        return next.code;
    }
    if (start[1] != 'u') {
        *at += start[1] ? 2 : 1;
        return start[1] == '"' || start[1] == '\\' || start[1] == '/' ? start[1] : -1;
    }
    char digits[5] = {0};
    size_t count = strnlen(start + 2, 4);
    memcpy(digits, start + 2, count);
    *at += 2 + count;
    return (int32_t)strtol(digits, NULL, 16);
}

// One token's bytes, or the two of a merge side by side.
typedef struct {
    char bytes[4096];
    size_t size;
    size_t space;  // where a space stood, which parts the two
    bool foreign;  // not in the alphabet, so that no text can lead to it
} spelling;

static bool take_spelling(const char **at, spelling *s) {
    if (!take(at, '"')) return false;
    while (**at && **at != '"') {
        int32_t code = read_character(at);
        int byte = byte_of(code);
        if (code == ' ' && !s->space)
            s->space = s->size;
        else if (byte < 0)
            s->foreign = true;
        else if (s->size == sizeof s->bytes)
            return false;
        else
            s->bytes[s->size++] = (char)byte;
    }
    return take(at, '"');
}

static void clear(spelling *s) {
    s->size = s->space = 0;
    s->foreign = false;
}

bool bpe_tables_read_vocab(const bpe_tables *tables, vocabulary *words, waste_error *error) {
    const char *at = tables->vocab.data;
    spelling token;
    size_t count = 0;
    if (!take(&at, '{')) return fail(error, WASTE_DAMAGED, "model.vocab is not an object");
    do {
        clear(&token);
        if (!take_spelling(&at, &token) || !take(&at, ':')) break;
        char *end;
        long long id = strtoll(at, &end, 10);
        if (end == at) break;
        at = end;
        if (!token.foreign && !token.space && token.size &&
            !vocabulary_set(words, id, (span){token.bytes, token.size}, TOKEN_MERGED, error))
            return false;
        count++;
        if (take(&at, '}')) return true;
    } while (take(&at, ','));
    return fail(error, WASTE_DAMAGED, "model.vocab is malformed after %zu tokens", count);
}

// Either "a b" or ["a", "b"].
static bool take_merge(const char **at, spelling *pair) {
    clear(pair);
    if (!take(at, '[')) return take_spelling(at, pair);
    if (!take_spelling(at, pair) || !take(at, ',')) return false;
    pair->space = pair->size;
    return take_spelling(at, pair) && take(at, ']');
}

bool bpe_tables_read_merges(const bpe_tables *tables, vocabulary *words, waste_error *error) {
    const char *at = tables->merges.data;
    if (!take(&at, '[')) return fail(error, WASTE_DAMAGED, "model.merges is not an array");
    if (!vocabulary_reserve_rules(words, tables->merge_bound, error)) return false;
    spelling pair;
    for (uint32_t rank = 1; !take(&at, ']'); rank++) {
        if ((rank > 1 && !take(&at, ',')) || rank > tables->merge_bound || !take_merge(&at, &pair))
            return fail(error, WASTE_DAMAGED, "model.merges[%u] is malformed", rank - 1);
        if (pair.foreign) continue;
        span joined = {pair.bytes, pair.size};
        merge_rule rule = {vocabulary_find(words, (span){pair.bytes, pair.space}),
                           vocabulary_find(words, span_from(joined, pair.space)), rank,
                           vocabulary_find(words, joined)};
        if (rule.left < 0 || rule.right < 0 || rule.id < 0)
            return fail(error, WASTE_DAMAGED, "model.merges[%u] names a token that is not in vocab",
                        rank - 1);
        vocabulary_add_rule(words, rule);
    }
    return true;
}
