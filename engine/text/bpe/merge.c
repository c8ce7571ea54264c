// Byte-pair merging in O(n log n): a tournament tree keeps the best pair at its root.
#include "base/numbers.h"
#include "text/bpe/vocabulary.h"

#define NO_PAIR UINT64_MAX

// Merging takes 32 bytes for each byte of a piece.
enum { MAX_PIECE = 4 * MIB };

typedef struct {
    int32_t id;
    int32_t merged;  // what it becomes with the next symbol
    uint32_t previous, next;
} symbol;

typedef struct {
    const vocabulary *words;
    const char *bytes;
    uint32_t count;
    symbol *symbols;  // each at the offset of its first byte
    uint64_t *tree;   // rank, then offset; leaves from `count` on, and the least at 1
} merger;

static uint64_t rate_pair(merger *m, uint32_t at) {
    symbol *left = &m->symbols[at];
    if (left->next == m->count) return NO_PAIR;
    const symbol *right = &m->symbols[left->next];
    merge_rule rule =
        vocabulary_rule(m->words, left->id, right->id, (span){m->bytes + at, right->next - at});
    left->merged = rule.id;
    return rule.rank ? (uint64_t)rule.rank << 32 | at : NO_PAIR;
}

static void set_leaf(merger *m, uint32_t at, uint64_t value) {
    for (size_t node = m->count + at; node > 0; node /= 2) {
        m->tree[node] = value;
        value = MIN(value, m->tree[node ^ 1]);
    }
}

static void merge_all(merger *m) {
    for (uint32_t at = 0; at < m->count; at++) m->tree[m->count + at] = rate_pair(m, at);
    for (size_t node = m->count - 1; node > 0; node--)
        m->tree[node] = MIN(m->tree[2 * node], m->tree[2 * node + 1]);
    m->tree[0] = NO_PAIR;
    while (m->tree[1] != NO_PAIR) {
        uint32_t at = (uint32_t)m->tree[1];
        symbol *left = &m->symbols[at];
        if (vocabulary_is_control(m->words, left->merged)) {
            set_leaf(m, at, NO_PAIR);
            continue;
        }
        set_leaf(m, left->next, NO_PAIR);
        left->id = left->merged;
        left->next = m->symbols[left->next].next;
        if (left->next < m->count) m->symbols[left->next].previous = at;
        set_leaf(m, at, rate_pair(m, at));
        if (at > 0) set_leaf(m, left->previous, rate_pair(m, left->previous));
    }
}

bool vocabulary_merge(const vocabulary *v, span piece, buffer *scratch, buffer *ids,
                      waste_error *error) {
    if (piece.size > MAX_PIECE)
        return fail(error, WASTE_BAD_INPUT, "the text has a word of %zu bytes; the limit is %d",
                    piece.size, MAX_PIECE);
    buffer_truncate(scratch, 0);
    uint64_t *tree = buffer_extend(scratch, piece.size * (2 * sizeof *tree + sizeof(symbol)));
    if (!tree) return fail_memory(error);
    merger m = {.words = v,
                .bytes = piece.data,
                .symbols = (symbol *)(tree + 2 * piece.size),
                .tree = tree};
    for (size_t i = 0; i < piece.size; i++) {
        int32_t id = v->byte_ids[(uint8_t)piece.data[i]];
        if (id < 0) continue;  // as `tokenizers` does; rank files have every byte
        m.symbols[m.count] =
            (symbol){.id = id, .merged = -1, .previous = m.count - 1, .next = m.count + 1};
        m.count++;
    }
    if (m.count > 1) merge_all(&m);
    for (uint32_t at = 0; at < m.count; at = m.symbols[at].next)
        buffer_append(ids, &m.symbols[at].id, sizeof(int32_t));
    return true;
}
