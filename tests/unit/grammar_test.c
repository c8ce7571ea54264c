// Schemas: what each one takes, and that masks, forced text and endings agree with that.
#include "check.h"

#include "base/numbers.h"
#include "constrain/lexicon.h"

enum { VOCABULARY = 420, MASK_WORDS = DIVIDE_UP(VOCABULARY, 64), WALKS = 25, MAX_STEPS = 120 };

// Single quotes stand for double ones, and | separates texts.
static const struct {
    const char *schema, *taken, *refused;
} examples[] = {
    {"{'type': 'integer'}", "0|-7|9223372036854775807|-9223372036854775808",
     "-0|01|1.0|1e2|-|9223372036854775808|+1"},
    {"{'type': 'integer', 'minimum': 95, 'exclusiveMaximum': 102}", "95|99|100|101",
     "9|94|102|10|950|-95"},
    {"{'type': 'integer', 'minimum': -30.5, 'maximum': -7.5, 'multipleOf': 4}", "-8|-28",
     "-4|-32|-9|0"},
    {"{'type': 'number'}", "0.30000000000000004|-1.5e-99|6.02E+23|3", "1e100|1.|.5|1e|NaN|1.5.2"},
    {"{'type': 'number', 'minimum': 0.1, 'maximum': 0.3}", "0.1|0.3|0.25|0.300",
     "0|0.09|0.31|0.1e1"},
    {"{'type': 'number', 'exclusiveMinimum': 0, 'maximum': 1e30}", "0.001|5", "0|0.0|-1|1e31"},
    {"{'type': 'number', 'exclusiveMaximum': 1, 'minimum': 0}", "0.999|0", "1|0.99999999999999999"},
    {"{'type': 'string', 'minLength': 2, 'maxLength': 2}",
     "'ab'|'é😀'|'\\n\\u00e9'|'a\\ud83d\\ude00'", "'a'|'abc'|'😀'|'\\ud83d\\ude00'"},
    {"{'type': 'string'}", "''|'\\/\\\\\\''",
     "'\n'|'\\x'|'\\ud83d'|'\\ude00'|'\\u0000'|'\xC0\x80'|'\xED\xA0\x80'|'\xF4\x90\x80\x80'|'"
     "\xC3'"},
    {"{'pattern': '^(ab|c)+\\\\d?$', 'minLength': 4, 'maxLength': 5}", "'abab'|'ccc1'|'abcab'",
     "'abc'|'ababab'|'abca'"},
    {"{'pattern': '^(?!.*aa)(?=.*b)[a-c]{1,4}$'}", "'aba'|'b'", "'aab'|'aca'|''"},
    {"{'pattern': 'x[^y]'}", "'axé'|'xyxz!'", "'xy'|'x'"},
    {"{'format': 'date'}", "'2024-02-29'|'2000-02-29'|'1999-12-31'",
     "'2023-02-29'|'1900-02-29'|'2024-04-31'|'2024-1-1'"},
    {"{'enum': [1, 12, 0.1, 'é', 'è', null, [1, {'a': 2}]]}", "1|12|0.1|'é'|null|[1, {'a': 2}]",
     "2|123|''|true"},
    {"{'type': 'string', 'enum': ['a', 'bb', 3], 'minLength': 2}", "'bb'", "'a'|3"},
    {"{'prefixItems': [{'const': 1}, {'type': 'boolean'}], 'items': false, 'minItems': 1}",
     "[1]|[1, true]", "[]|[1, true, 1]|[1,true]|[1, ]|[ 1]"},
    {"{'items': {'anyOf': [{'type': 'integer'}, {'type': 'number'}]}, 'maxItems': 2}",
     "[]|[1, 2.5]", "[1, 2, 3]"},
    {"{'properties': {'a': {}, 'ab': {'type': 'null'}, 'b': false, 'c': {}}, 'required': ['ab']}",
     "{'ab': null}|{'a': [{}], 'ab': null, 'c': 1}", "{}|{'a': 1}|{'ab': null, 'b': 1}|{'c': 1}"},
    {"{'properties': {'a': {'const': 0}}, 'additionalProperties': {'const': 1}, 'maxProperties': "
     "2}",
     "{'a': 0, 'b': 1}|{'ab': 1, '': 1}",
     "{'a': 1}|{'b': 1, 'a': 0}|{'b': 1, 'b': 1}|{'b': 1, '\\u0062': 1}|{'b': 1, 'c': 1, 'd': 1}"},
    {"{'propertyNames': {'enum': ['x', 'y']}, 'additionalProperties': {'const': 1}}",
     "{'y': 1}|{'x': 1, 'y': 1}", "{'z': 1}"},
    {"{'allOf': [{'properties': {'a': {'minimum': 3}}}, {'properties': {'a': {'maximum': 4}}}]}",
     "{'a': 3.5}", "{'a': 2}|{'a': 5}"},
    {"{'$ref': '#/$defs/a~1%20b', '$defs': {'a/ b': {'items': {'$ref': '#'}, 'maxItems': 1}}}",
     "[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]",
     "[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]|[1]"},
    {"{'anyOf': [{'items': {'$ref': '#'}}, {'items': {'$ref': '#'}, 'maxItems': 9}]}",
     "[[[[[[[[[[[[[[], []]]]]]]]]]]]]]", "[[]"},
    {"{'items': {'enum': ['a', 'ab', 'ac', 'a']}, 'uniqueItems': true}", "['ac', 'a', 'ab']|[]",
     "['a', 'a']|['ab', 'ac', 'ab']|['a', 'ab', 'ac', "},
    {"{'items': {'type': 'string'}, 'uniqueItems': true}", "['', 'a', 'ab']",
     "['', '']|['a', 'b', '\\u0061']"},
    {"true", "{'a': [1, 'b', null]}|false", "|nul"},
};

static waste_error error;
static tokenizer *tokens;
static lexicon *words;

static waste_bytes requote(const char *text, size_t size) {
    static char copy[256];
    CHECK(size < sizeof copy);
    for (size_t i = 0; i < size; i++) copy[i] = text[i] == '\'' ? '"' : text[i];
    return (waste_bytes){copy, size};
}

static json_t *parse_schema(const char *quoted) {
    waste_bytes text = requote(quoted, strlen(quoted));
    json_t *schema = json_parse(text.data, text.size, WASTE_INVALID, &error);
    CHECK(schema);
    return schema;
}

static void check_texts(const rule_graph *graph, const char *texts, bool wanted) {
    for (size_t size;; texts += size + 1) {
        size = strcspn(texts, "|");
        parser p;
        parser_start(&p, graph->root);
        bool taken = size && parser_take(&p, requote(texts, size)) &&
                     parser_is_whole(&p, parser_readings(&p));
        if (taken != wanted) fprintf(stderr, "on %.*s\n", (int)size, texts);
        CHECK(taken == wanted);
        parser_free(&p);
        if (!texts[size]) return;
    }
}

static bool can_take(parser *p, int32_t id) {
    waste_bytes piece = tokenizer_piece(tokens, id);
    reading_set set = parser_readings(p);
    for (size_t i = 0; i < piece.size; i++)
        set = parser_step(p, set, ((const uint8_t *)piece.data)[i]);
    return !tokenizer_is_control(tokens, id) && !reading_set_is_empty(set);
}

// Checks the mask against trying each token, and picks one, often one that closes something.
static int32_t pick_token(matcher *m, parser *p) {
    uint64_t mask[MASK_WORDS];
    int32_t allowed[VOCABULARY], count = 0, closer = -1;
    CHECK(matcher_mask(m, mask, &error));
    for (int32_t id = 0; id < VOCABULARY; id++) {
        CHECK((mask[id / 64] >> id % 64 & 1) == can_take(p, id));
        if (!can_take(p, id)) continue;
        allowed[count++] = id;
        if (strchr("\"]}\\", *(const char *)tokenizer_piece(tokens, id).data) && random_below(2))
            closer = id;
    }
    CHECK((count == 0) == matcher_must_end(m));
    if (count == 0 || (matcher_may_end(m) && random_below(4) == 0)) return -1;
    return closer >= 0 && random_below(3) == 0 ? closer : allowed[random_below(count)];
}

static void walk_at_random(grammar *rules, const rule_graph *graph) {
    matcher *m = matcher_new(rules);
    parser p;
    parser_start(&p, graph->root);
    buffer text = {0}, forced = {0};
    for (int step = 0; step < MAX_STEPS; step++) {
        buffer_truncate(&forced, 0);
        CHECK(matcher_forced(m, &forced, &error));
        int32_t id = forced.size ? *(const int32_t *)forced.data : pick_token(m, &p);
        if (id < 0) break;
        waste_bytes piece = tokenizer_piece(tokens, id);
        CHECK(matcher_accept(m, id, &error) && parser_take(&p, piece));
        buffer_append(&text, piece.data, piece.size);
    }
    json_t *value =
        json_loadb(text.data, text.size, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
    CHECK(value || !matcher_may_end(m));
    json_decref(value);
    buffer_free(&text);
    buffer_free(&forced);
    parser_free(&p);
    matcher_free(m);
}

static void check_example(size_t index) {
    json_t *schema = parse_schema(examples[index].schema);
    rule_graph graph = {0};
    grammar *rules = grammar_new(schema, words, &error);
    CHECK(rules && rule_graph_compile(&graph, schema, &error));
    json_decref(schema);
    check_texts(&graph, examples[index].taken, true);
    check_texts(&graph, examples[index].refused, false);
    for (int walk = 0; walk < WALKS; walk++) walk_at_random(rules, &graph);
    rule_graph_free(&graph);
    grammar_free(rules);
}

static void check_forced(const char *quoted_schema, const char *expected) {
    json_t *schema = parse_schema(quoted_schema);
    grammar *rules = grammar_new(schema, words, &error);
    matcher *m = matcher_new(rules);
    buffer ids = {0}, text = {0};
    CHECK(matcher_forced(m, &ids, &error));
    tokenizer_decode(tokens, (const int32_t *)ids.data, ids.size / sizeof(int32_t), &text);
    waste_bytes wanted = requote(expected, strlen(expected));
    CHECK(text.size == wanted.size && memcmp(text.data, wanted.data, text.size) == 0);
    buffer_free(&ids);
    buffer_free(&text);
    matcher_free(m);
    grammar_free(rules);
    json_decref(schema);
}

int main(void) {
    char folder[4096];
    CHECK(getenv("WASTE_TEST_MODELS"));
    snprintf(folder, sizeof folder, "%s/llama", getenv("WASTE_TEST_MODELS"));
    CHECK((tokens = tokenizer_open(folder, VOCABULARY, &error)));
    CHECK((words = lexicon_new(tokens, VOCABULARY, &error)));
    for (size_t i = 0; i < COUNT_OF(examples); i++) check_example(i);

    check_forced("{'const': {'a': [1, 'é']}}", "{'a': [1, 'é']}");
    check_forced("{'enum': ['xé', 'xè']}", "'x");
    // The vocabulary has " t", so the space waits if `true` may follow.
    check_forced("{'properties': {'k': {'type': 'integer'}}, 'required': ['k']}", "{'k': ");
    check_forced("{'properties': {'k': {'type': 'boolean'}}, 'required': ['k']}", "{'k':");
    lexicon_free(words);
    tokenizer_close(tokens);
}
