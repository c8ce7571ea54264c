// A "schema", and a random walk through its matcher that "walk" seeds.
#include "../fuzz.h"
#include "base/hash.h"
#include "constrain/grammar.h"

enum { MOST_STEPS = 48 };

static tokenizer *words;

// Gives -1 if nothing is allowed. Half the picks try to close something, or few values would end.
static int32_t pick(const uint64_t *mask, uint64_t random) {
    int32_t allowed[VOCABULARY], count = 0, closer = "\"]},"[random / 2 % 4];  // ids are bytes
    if (random % 2 && mask[closer / 64] >> closer % 64 & 1) return closer;
    for (int32_t id = 0; id < VOCABULARY; id++)
        if (mask[id / 64] >> id % 64 & 1) allowed[count++] = id;
    return count ? allowed[random / 8 % (uint64_t)count] : -1;
}

static bool take(matcher *m, int32_t id, buffer *text) {
    waste_bytes piece = tokenizer_piece(words, id);
    buffer_append(text, piece.data, piece.size);
    return succeeded(matcher_accept(m, id, &failure));
}

// Returns false when the walk is over. It must never be stuck short of a whole value.
static bool step(matcher *m, uint64_t random, buffer *text) {
    buffer forced = {0};
    bool ok = succeeded(matcher_forced(m, &forced, &failure));
    for (size_t i = 0; ok && i < forced.size / sizeof(int32_t); i++)
        ok = take(m, ((const int32_t *)forced.data)[i], text);
    buffer_free(&forced);
    uint64_t mask[DIVIDE_UP(VOCABULARY, 64)];
    if (!ok || !succeeded(matcher_mask(m, mask, &failure))) return false;
    if (matcher_may_end(m)) {
        json_t *value = json_parse_reals(text->data, text->size, WASTE_INVALID, &failure);
        // Such a key is valid JSON, which Jansson cannot hold.
        REQUIRE(value || strstr(failure.message, "NUL byte in object key"));
        json_decref(value);
    }
    int32_t id = pick(mask, random);
    REQUIRE(id >= 0 || matcher_may_end(m));
    return id >= 0 && take(m, id, text);
}

static bool run_schema(const json_t *input) {
    static lexicon *tokens;
    if (!tokens) {
        REQUIRE(words = tokenizer_open(seeds_path("shelf", "llama"), VOCABULARY, &failure));
        REQUIRE(tokens = lexicon_new(words, VOCABULARY, &failure));
    }
    const json_t *schema = json_object_get(input, "schema");
    grammar *rules = schema ? grammar_new(schema, tokens, &failure) : NULL;
    if (!schema || !succeeded(rules)) return false;
    matcher *m = matcher_new(rules);
    uint64_t seed = (uint64_t)json_integer_value(json_object_get(input, "walk"));
    buffer text = {0};
    for (uint64_t i = 0; i < MOST_STEPS && step(m, hash_word(seed, i), &text);) i++;
    buffer_free(&text);
    matcher_free(m);
    grammar_free(rules);
    return true;
}

const fuzz_target schema_target = {.name = "schema", .run = run_schema};
