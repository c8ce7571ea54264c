// From text to ids: control tokens, NFC, added words, the patterns, then merging.
#include <stdlib.h>

#include "base/numbers.h"
#include "text/bpe/bpe.h"
#include "text/unicode.h"

enum { CHUNK_CHARACTERS = 400000, RUN_CHARACTERS = 25000, MAX_MEMOS = 1 << 15 };

// Where a piece stood earlier in the text, and where its ids went.
typedef struct {
    span piece;
    size_t first, size;
} memo;

typedef struct {
    const tokenizer *t;
    buffer *ids;
    waste_error *error;
    pcre2_match_data *match;
    buffer scratch, composed;
    memo *memos;
    size_t memo_mask;
} encoder;

typedef bool encode_step(encoder *e, span text);

static bool emit(encoder *e, int32_t id) {
    buffer_append(e->ids, &id, sizeof id);
    return true;
}

static bool encode_piece(encoder *e, span piece) {
    const vocabulary *words = &e->t->words;
    int32_t id = piece.size == 1      ? words->byte_ids[(uint8_t)piece.data[0]]
                 : e->t->whole_pieces ? vocabulary_find(words, piece)
                                      : -1;
    if (id >= 0 && !vocabulary_is_control(words, id)) return emit(e, id);
    memo *seen = &e->memos[vocabulary_hash(piece) & e->memo_mask];
    if (span_equal(seen->piece, piece)) {
        void *copy = buffer_extend(e->ids, seen->size);
        if (copy) memcpy(copy, e->ids->data + seen->first, seen->size);
        return true;
    }
    size_t first = e->ids->size;
    if (!vocabulary_merge(words, piece, &e->scratch, e->ids, e->error)) return false;
    *seen = (memo){piece, first, e->ids->size - first};
    return true;
}

// Matches and the gaps between them are pieces alike.
static bool split(encoder *e, span text, int stage) {
    if (stage == e->t->splitter_count) return encode_piece(e, text);
    for (size_t at = 0; at < text.size;) {
        span match;
        if (!splitter_find(&e->t->splitters[stage], text, at, e->match, &match, e->error))
            return false;
        span gap = {text.data + at, (size_t)(match.data - text.data) - at};
        if (gap.size && !split(e, gap, stage + 1)) return false;
        if (match.size && !split(e, match, stage + 1)) return false;
        at += gap.size + match.size;
    }
    return true;
}

static bool encode_around(encoder *e, span text, const added_set *set, encode_step *between) {
    while (text.size) {
        added_token found = added_set_find(set, text);
        span before = {text.data, (size_t)(found.text.data - text.data)};
        if (before.size && !between(e, before)) return false;
        if (found.id >= 0) emit(e, found.id);
        text = span_from(text, before.size + found.text.size);
    }
    return true;
}

static bool encode_pieces(encoder *e, span text) {
    return split(e, text, 0);
}

static bool encode_plain(encoder *e, span text) {
    if (e->t->composes) {
        buffer_truncate(&e->composed, 0);
        if (!unicode_compose(&e->composed, text, e->error)) return false;
        text = span_of_buffer(&e->composed);
    }
    // Memos point into this text, so they last no longer.
    size_t count = 1;
    while (count < MIN(text.size / 8, MAX_MEMOS)) count *= 2;
    e->memos = calloc(count, sizeof *e->memos);
    e->memo_mask = count - 1;
    bool ok = e->memos ? encode_around(e, text, &e->t->added_words, encode_pieces)
                       : fail_memory(e->error);
    free(e->memos);
    return ok;
}

// Up to a run of space or of non-space that grows too long. `*room` counts down the characters to
// the next cut that is made regardless.
static size_t chunk_size(span text, size_t *room) {
    if (text.size <= MIN(*room, RUN_CHARACTERS)) return text.size;
    size_t at = 0, run = 0;
    for (bool in_space = false; at < text.size && *room; --*room) {
        unicode_char next = unicode_next(span_from(text, at));
        bool space = unicode_is_space(next.code);
        run = space == in_space ? run + 1 : 1;
        if (run > RUN_CHARACTERS) break;
        in_space = space;
        at += next.size;
    }
    if (!*room) *room = CHUNK_CHARACTERS;
    return at;
}

bool tokenizer_encode(const tokenizer *t, waste_bytes input, bool markup, buffer *ids,
                      waste_error *error) {
    span text = span_of_bytes(input);
    size_t valid = unicode_valid_size(text);
    if (valid < text.size)
        return fail(error, WASTE_BAD_INPUT, "the text is not valid UTF-8 at byte %zu", valid);
    encoder e = {.t = t, .ids = ids, .error = error, .match = pcre2_match_data_create(1, NULL)};
    bool ok = e.match || fail_memory(error);
    for (size_t room = CHUNK_CHARACTERS; ok && text.size;) {
        span chunk = {text.data, t->chunks ? chunk_size(text, &room) : text.size};
        ok =
            markup ? encode_around(&e, chunk, &t->controls, encode_plain) : encode_plain(&e, chunk);
        text = span_from(text, chunk.size);
    }
    pcre2_match_data_free(e.match);
    buffer_free(&e.scratch);
    buffer_free(&e.composed);
    return ok && (!ids->failed || fail_memory(error));
}
