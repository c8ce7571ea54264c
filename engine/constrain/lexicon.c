#include "constrain/lexicon.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

// Longer tokens are never offered. Their text can still be written with shorter ones.
enum { MAX_TOKEN_BYTES = 254, NOT_INSIDE = 255, NO_TOKEN = -1 };

// A trie is its nodes in depth-first order, so a walk is a scan that skips what is refused.
typedef struct {
    uint32_t end;  // the node after its descendants
    int32_t id;
    uint8_t byte, depth;
} trie_node;

// Nearly every token is allowed inside a string, and walking them all would be slow. So those
// that stay inside are known beforehand, and only the few with a quote or a backslash are walked.
struct lexicon {
    const tokenizer *tokens;
    size_t mask_words;
    buffer all, special;  // tries
    uint8_t *lengths;     // the characters that each id starts in a string, or NOT_INSIDE
    uint64_t *inside;     // a mask of the ids that have a length
    int longest;
};

typedef struct {
    waste_bytes piece;
    int32_t id;
    bool is_special;
} word;

static size_t shared_bytes(waste_bytes a, waste_bytes b) {
    size_t size = 0, most = MIN(a.size, b.size);
    while (size < most && ((const char *)a.data)[size] == ((const char *)b.data)[size]) size++;
    return size;
}

static int compare_words(const void *left, const void *right) {
    const word *a = left, *b = right;
    int order = memcmp(a->piece.data, b->piece.data, MIN(a->piece.size, b->piece.size));
    if (!order) order = (int)a->piece.size - (int)b->piece.size;
    return order ? order : b->id - a->id;
}

static uint32_t node_count(const buffer *trie) {
    return (uint32_t)(trie->size / sizeof(trie_node));
}

static void build_trie(buffer *trie, const word *sorted, size_t count, bool special_only) {
    uint32_t path[MAX_TOKEN_BYTES] = {0};
    waste_bytes previous = {0};
    for (const word *w = sorted; w < sorted + count; w++) {
        if (special_only && !w->is_special) continue;
        for (size_t depth = shared_bytes(previous, w->piece); depth < w->piece.size; depth++) {
            trie_node node = {0, NO_TOKEN, ((const uint8_t *)w->piece.data)[depth], (uint8_t)depth};
            path[depth] = node_count(trie);
            buffer_append(trie, &node, sizeof node);
        }
        trie_node *nodes = (trie_node *)trie->data;
        if (!nodes || trie->failed) return;
        for (size_t depth = 0; depth < w->piece.size; depth++)
            nodes[path[depth]].end = node_count(trie);
        nodes[path[w->piece.size - 1]].id = w->id;
        previous = w->piece;
    }
}

// Reads the token as the inside of a string.
static void classify(lexicon *words, word *w) {
    const quoted_rule any = {.most = UNBOUNDED};
    quoted_state state = {0};
    int length = 0;
    for (size_t i = 0; i < w->piece.size; i++) {
        uint8_t byte = ((const uint8_t *)w->piece.data)[i];
        length += quoted_is_between_characters(&state);
        w->is_special = byte == '"' || byte == '\\';
        if (w->is_special || quoted_step(&any, &state, byte) == QUOTED_REFUSED) return;
    }
    words->lengths[w->id] = (uint8_t)length;
    words->inside[w->id / 64] |= UINT64_C(1) << w->id % 64;
    words->longest = MAX(words->longest, length);
}

static bool index_tokens(lexicon *words, int vocabulary) {
    word *list = malloc((size_t)vocabulary * sizeof *list);
    if (!list) return false;
    memset(words->lengths, NOT_INSIDE, words->mask_words * 64);
    size_t count = 0;
    for (int32_t id = 0; id < vocabulary; id++) {
        word w = {.piece = tokenizer_piece(words->tokens, id), .id = id};
        if (tokenizer_is_control(words->tokens, id)) continue;
        if (w.piece.size == 0 || w.piece.size > MAX_TOKEN_BYTES) continue;
        classify(words, &w);
        list[count++] = w;
    }
    qsort(list, count, sizeof *list, compare_words);
    build_trie(&words->all, list, count, false);
    build_trie(&words->special, list, count, true);
    free(list);
    return !words->all.failed && !words->special.failed;
}

lexicon *lexicon_new(const tokenizer *t, int vocabulary, waste_error *error) {
    lexicon *words = calloc(1, sizeof *words);
    if (words) {
        words->tokens = t;
        words->mask_words = DIVIDE_UP((size_t)vocabulary, 64);
        words->lengths = malloc(words->mask_words * 64);
        words->inside = calloc(words->mask_words, sizeof *words->inside);
        if (words->lengths && words->inside && index_tokens(words, vocabulary)) return words;
    }
    lexicon_free(words);
    (void)fail_memory(error);
    return NULL;
}

void lexicon_free(lexicon *words) {
    if (!words) return;
    buffer_free(&words->all);
    buffer_free(&words->special);
    free(words->lengths);
    free(words->inside);
    free(words);
}

size_t lexicon_memory(const lexicon *words) {
    return sizeof *words + words->all.capacity + words->special.capacity + words->mask_words * 64 +
           lexicon_mask_bytes(words);
}

const tokenizer *lexicon_tokenizer(const lexicon *words) {
    return words->tokens;
}

size_t lexicon_mask_bytes(const lexicon *words) {
    return words->mask_words * sizeof(uint64_t);
}

// Walks a run of sibling nodes and their descendants, and marks each token that `from` can take.
// Without a mask, returns true at the first one.
static bool walk(const buffer *trie, uint32_t at, uint32_t end, parser *p, reading_set from,
                 uint64_t *allowed) {
    const trie_node *nodes = (const trie_node *)trie->data;
    reading_set path[MAX_TOKEN_BYTES + 1];
    if (at < end) path[nodes[at].depth] = from;
    while (at < end) {
        const trie_node *node = &nodes[at];
        path[node->depth + 1] = parser_step(p, path[node->depth], node->byte);
        bool taken = !reading_set_is_empty(path[node->depth + 1]);
        at = taken ? at + 1 : node->end;
        if (!taken || node->id == NO_TOKEN) continue;
        if (!allowed) return true;
        allowed[node->id / 64] |= UINT64_C(1) << node->id % 64;
    }
    return false;
}

// Marks the tokens that stay inside a string that may hold any text.
static void mark_fitting(const lexicon *words, int32_t room, uint64_t *allowed) {
    for (size_t i = 0; i < words->mask_words; i++) {
        uint64_t bits = words->inside[i];
        for (int bit = 0; room < words->longest && bit < 64; bit++)
            bits &= ~((uint64_t)(words->lengths[i * 64 + bit] > room) << bit);
        allowed[i] |= bits;
    }
}

// The same under a pattern. It is walk() for the pattern alone, which is many times as fast.
static void mark_matching(const lexicon *words, const pattern *shape, int state, int32_t room,
                          uint64_t *allowed) {
    const trie_node *nodes = (const trie_node *)words->all.data;
    struct {
        int32_t state, room;
    } path[MAX_TOKEN_BYTES + 1] = {{state, room}};
    for (uint32_t at = 0, end = node_count(&words->all); at < end;) {
        const trie_node *node = &nodes[at];
        state = path[node->depth].state;
        room = path[node->depth].room;
        if ((node->byte & 0xC0) != 0x80) {
            state = shape[state].next[MIN(node->byte, PATTERN_NON_ASCII)];
            room--;
        }
        path[node->depth + 1].state = state;
        path[node->depth + 1].room = room;
        bool taken = shape[state].distance <= room;
        at = taken ? at + 1 : node->end;
        if (taken && node->id != NO_TOKEN)
            allowed[node->id / 64] |= words->inside[node->id / 64] & UINT64_C(1) << node->id % 64;
    }
}

void lexicon_mask(const lexicon *words, parser *p, uint64_t *allowed) {
    memset(allowed, 0, lexicon_mask_bytes(words));
    int32_t most_room = 0;
    for (uint32_t i = 0; i < p->taken_readings; i++) {
        quoted_state state;
        const quoted_rule *string = parser_string(p, i, &state);
        const buffer *trie = &words->all;
        if (string && quoted_is_between_characters(&state)) {
            int32_t room = string->most - state.count;
            if (string->shape)
                mark_matching(words, string->shape, state.shape_state, room, allowed);
            else
                most_room = MAX(most_room, room);
            trie = &words->special;
        }
        walk(trie, 0, node_count(trie), p, parser_reading(p, i), allowed);
    }
    if (most_room) mark_fitting(words, most_room, allowed);
}

bool lexicon_extends(const lexicon *words, waste_bytes start, parser *p, reading_set after) {
    const trie_node *nodes = (const trie_node *)words->all.data;
    uint32_t at = 0, end = node_count(&words->all);
    for (size_t i = 0; i < start.size; i++) {
        while (at < end && nodes[at].byte != ((const uint8_t *)start.data)[i]) at = nodes[at].end;
        if (at == end) return false;
        end = nodes[at++].end;
    }
    return walk(&words->all, at, end, p, after, NULL);
}
