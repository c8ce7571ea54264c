// Kimi's tokenizer: a tiktoken rank file, with the control tokens in a file beside it.
#include <stdlib.h>

#include "store/side_file.h"
#include "text/bpe/bpe.h"

// A rank file does not hold its pattern. Moonshot's intersects classes, which PCRE2 cannot, so the
// letters here are "anything but Han and the other categories".
#define NOT_LETTERS "\\p{Han}\\p{N}\\p{P}\\p{S}\\p{Z}\\p{C}"
#define UPPER "[^\\p{Ll}" NOT_LETTERS "]"
#define LOWER "[^\\p{Lu}\\p{Lt}" NOT_LETTERS "]"
#define LEAD "[^\\r\\n\\p{L}\\p{N}]?"
#define CONTRACTION "(?i:'s|'t|'re|'ve|'m|'ll|'d)?"

static const char kimi_pattern[] = "\\p{Han}+"                                    //
                                   "|" LEAD UPPER "*" LOWER "+" CONTRACTION       //
                                   "|" LEAD UPPER "+" LOWER "*" CONTRACTION       //
                                   "|\\p{N}{1,3}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*"  //
                                   "|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+";

enum { MAX_TOKEN = 1024 };

// The size of the decoded bytes, or 0. `digits` has each character's value plus one.
static size_t decode_base64(span text, const uint8_t *digits, char bytes[MAX_TOKEN]) {
    if (text.size % 4 || text.size / 4 * 3 > MAX_TOKEN) return 0;
    text = span_trim_end(text, '=');
    size_t size = 0;
    uint32_t bits = 0;
    for (size_t i = 0; i < text.size; i++) {
        uint32_t digit = digits[(uint8_t)text.data[i]];
        if (!digit) return 0;
        bits = bits << 6 | (digit - 1);
        if (i % 4) bytes[size++] = (char)(bits >> (6 - i % 4 * 2));
    }
    return size;
}

// The number that the text is, or -1.
static int64_t decimal(span text) {
    int64_t value = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] < '0' || text.data[i] > '9' || i > 9) return -1;
        value = 10 * value + (text.data[i] - '0');
    }
    return text.size ? value : -1;
}

static bool read_ranks(vocabulary *words, span file, waste_error *error) {
    uint8_t digits[256] = {0};
    const char *alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (uint8_t i = 0; i < 64; i++) digits[(uint8_t)alphabet[i]] = i + 1;
    for (size_t number = 1; file.size; number++) {
        span line = span_trim_end(span_cut(&file, "\n"), '\r');
        if (!line.size) continue;
        char bytes[MAX_TOKEN];
        span token = {bytes, decode_base64(span_cut(&line, " "), digits, bytes)};
        int64_t rank = decimal(line);
        if (!token.size || rank < 0)
            return fail(error, WASTE_DAMAGED,
                        "line %zu is not a token in base64 and its rank (SentencePiece models are "
                        "not implemented)",
                        number);
        if (!vocabulary_set(words, rank, token, TOKEN_MERGED, error)) return false;
    }
    return true;
}

// A container lists them in specials.json, a checkpoint in tokenizer_config.json.
static bool read_controls(vocabulary *words, const char *folder, waste_error *error) {
    const char *name = "specials.json";
    json_t *file, *token;
    bool ok = side_file_json(folder, name, &file, error);
    if (ok && !file) ok = side_file_json(folder, name = "tokenizer_config.json", &file, error);
    if (!ok) return false;
    size_t index;
    json_array_foreach(file, index, token) {
        ok = ok && vocabulary_set(words, side_file_id(json_object_get(token, "id")),
                                  span_member(token, "text"), TOKEN_CONTROL, error);
    }
    const char *id;
    json_object_foreach(json_object_get(file, "added_tokens_decoder"), id, token) {
        ok = ok && vocabulary_set(words, decimal(span_of(id)), span_member(token, "content"),
                                  TOKEN_CONTROL, error);
    }
    json_decref(file);
    return ok || fail_within(error, "%s", name);
}

// Merging starts from single bytes, and ranks run up to the control tokens without a gap.
static bool check_whole(const vocabulary *words, waste_error *error) {
    for (int byte = 0; byte < 256; byte++)
        if (words->byte_ids[byte] < 0)
            return fail(error, WASTE_DAMAGED, "there is no token for the byte 0x%02X", byte);
    int32_t gap = 0;
    while (gap < words->size && words->entries[gap].kind == TOKEN_MERGED) gap++;
    for (int32_t id = gap; id < words->size; id++)
        if (words->entries[id].kind != TOKEN_ABSENT && gap < words->first_control)
            return fail(error, WASTE_DAMAGED, "rank %d is missing", gap);
    return true;
}

bool tokenizer_load_ranks(tokenizer *t, const char *folder, span file, waste_error *error) {
    t->whole_pieces = t->chunks = true;
    return read_ranks(&t->words, file, error) && read_controls(&t->words, folder, error) &&
           vocabulary_index(&t->words, error) && check_whole(&t->words, error) &&
           tokenizer_add_pattern(t, span_of(kimi_pattern), error);
}
