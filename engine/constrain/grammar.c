#include "constrain/grammar.h"

#include <stdlib.h>
#include <string.h>

#include "constrain/lexicon.h"
#include "os/thread.h"

enum { CACHED_MASKS = 64, MAX_FORCED_BYTES = 1024 };

typedef struct {
    uint64_t digest;
    uint64_t last_use;
    uint64_t *bits;  // or NULL
} cached_mask;

struct grammar {
    const lexicon *words;
    rule_graph graph;
    pthread_mutex_t lock;  // guards what follows
    cached_mask masks[CACHED_MASKS];
    uint64_t uses;
};

struct matcher {
    grammar *rules;
    parser place;
};

grammar *grammar_new(const json_t *schema, const lexicon *words, waste_error *error) {
    grammar *rules = calloc(1, sizeof *rules);
    if (!rules || pthread_mutex_init(&rules->lock, NULL) != 0) {
        free(rules);
        (void)fail_memory(error);
        return NULL;
    }
    rules->words = words;
    if (rule_graph_compile(&rules->graph, schema, error)) return rules;
    grammar_free(rules);
    return NULL;
}

void grammar_free(grammar *rules) {
    if (!rules) return;
    for (int i = 0; i < CACHED_MASKS; i++) free(rules->masks[i].bits);
    rule_graph_free(&rules->graph);
    pthread_mutex_destroy(&rules->lock);
    free(rules);
}

static bool recall_mask(grammar *rules, uint64_t digest, uint64_t *allowed) {
    pthread_mutex_lock(&rules->lock);
    cached_mask *found = NULL;
    for (cached_mask *mask = rules->masks; mask < rules->masks + CACHED_MASKS; mask++)
        if (mask->bits && mask->digest == digest) found = mask;
    if (found) {
        found->last_use = ++rules->uses;
        memcpy(allowed, found->bits, lexicon_mask_bytes(rules->words));
    }
    pthread_mutex_unlock(&rules->lock);
    return found;
}

static void remember_mask(grammar *rules, uint64_t digest, const uint64_t *allowed) {
    pthread_mutex_lock(&rules->lock);
    cached_mask *oldest = rules->masks;
    for (cached_mask *mask = rules->masks; mask < rules->masks + CACHED_MASKS; mask++)
        if (mask->last_use < oldest->last_use) oldest = mask;
    if (!oldest->bits) oldest->bits = malloc(lexicon_mask_bytes(rules->words));
    if (oldest->bits) memcpy(oldest->bits, allowed, lexicon_mask_bytes(rules->words));
    oldest->digest = digest;
    oldest->last_use = ++rules->uses;
    pthread_mutex_unlock(&rules->lock);
}

matcher *matcher_new(grammar *rules) {
    matcher *m = malloc(sizeof *m);
    if (!m) return NULL;
    m->rules = rules;
    parser_start(&m->place, rules->graph.root);
    if (!parser_failed(&m->place)) return m;
    matcher_free(m);
    return NULL;
}

void matcher_free(matcher *m) {
    if (m) parser_free(&m->place);
    free(m);
}

bool matcher_may_end(const matcher *m) {
    return parser_is_whole(&m->place, parser_readings(&m->place));
}

bool matcher_must_end(const matcher *m) {
    return matcher_may_end(m) && parser_is_over(&m->place);
}

bool matcher_mask(matcher *m, uint64_t *allowed, waste_error *error) {
    const lexicon *words = m->rules->words;
    uint64_t digest = parser_digest(&m->place), any = 0;
    if (recall_mask(m->rules, digest, allowed)) return true;
    lexicon_mask(words, &m->place, allowed);
    if (parser_failed(&m->place)) return fail_memory(error);
    for (size_t i = 0; i < lexicon_mask_bytes(words) / sizeof any; i++) any |= allowed[i];
    if (!any && !matcher_may_end(m))
        return fail(error, WASTE_BAD_INPUT,
                    "the model has no token for what the schema needs next");
    remember_mask(m->rules, digest, allowed);
    return true;
}

bool matcher_accept(matcher *m, int32_t id, waste_error *error) {
    const tokenizer *t = lexicon_tokenizer(m->rules->words);
    waste_bytes piece = tokenizer_piece(t, id);
    if (!tokenizer_is_control(t, id) && piece.size && parser_take(&m->place, piece)) return true;
    if (parser_failed(&m->place)) return fail_memory(error);
    return fail(error, WASTE_BAD_INPUT, "token %d does not fit the schema", id);
}

// The only byte that can follow, or -1.
static int only_byte(parser *p, reading_set from) {
    int found = -1;
    if (parser_is_whole(p, from)) return -1;
    for (int byte = ' '; byte <= UINT8_MAX; byte++) {
        if (reading_set_is_empty(parser_step(p, from, (uint8_t)byte))) continue;
        if (found >= 0) return -1;
        found = byte;
    }
    return found;
}

static bool continues_character(int byte) {
    return (byte & 0xC0) == 0x80;
}

// Writes the whole characters that must come next and returns their size. `*after` follows them.
static size_t forced_text(parser *p, uint8_t *text, reading_set *after) {
    size_t size = 0, whole = 0;
    reading_set set = *after = parser_readings(p);
    for (int lacking = 0; size < MAX_FORCED_BYTES;) {
        int byte = only_byte(p, set);
        if (byte < 0 || (!lacking && continues_character(byte))) break;
        lacking = lacking ? lacking - 1 : (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0);
        text[size++] = (uint8_t)byte;
        set = parser_step(p, set, (uint8_t)byte);
        if (lacking) continue;
        whole = size;
        *after = set;
    }
    return whole;
}

// The end of the forced text may belong in one token with what the model writes next, as the space
// does in ` true`. Forcing it apart would show the model a split that it never saw in training, so
// tokens are kept only up to the first that could start such a longer one.
static size_t count_safe_tokens(matcher *m, const int32_t *ids, size_t count, waste_bytes rest,
                                reading_set after) {
    const lexicon *words = m->rules->words;
    for (size_t i = 0; i < count; i++) {
        waste_bytes piece = tokenizer_piece(lexicon_tokenizer(words), ids[i]);
        // A tokenizer that normalizes may spell other bytes than it was given.
        bool faithful = !tokenizer_is_control(lexicon_tokenizer(words), ids[i]) &&
                        piece.size <= rest.size && memcmp(piece.data, rest.data, piece.size) == 0;
        if (!faithful || lexicon_extends(words, rest, &m->place, after)) return i;
        rest = (waste_bytes){(const char *)rest.data + piece.size, rest.size - piece.size};
    }
    return count;
}

bool matcher_forced(matcher *m, buffer *ids, waste_error *error) {
    uint8_t bytes[MAX_FORCED_BYTES];
    reading_set after;
    waste_bytes text = {bytes, forced_text(&m->place, bytes, &after)};
    size_t start = ids->size;
    if (text.size) {
        if (!tokenizer_encode(lexicon_tokenizer(m->rules->words), text, false, ids, error))
            return false;
        size_t safe = count_safe_tokens(m, (const int32_t *)(ids->data + start),
                                        (ids->size - start) / sizeof(int32_t), text, after);
        buffer_truncate(ids, start + safe * sizeof(int32_t));
    }
    return !parser_failed(&m->place) || fail_memory(error);
}
