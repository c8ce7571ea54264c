#include "sessions/state.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/numbers.h"
#include "core/sql.h"

enum { CHUNK_BYTES = 2 * MIB };

typedef enum { ROWS, FIXED } part_kind;

static const char *const KIND_NAMES[] = {[ROWS] = "rows", [FIXED] = "fixed"};

typedef struct {
    part_kind kind;
    size_t start, tokens, bytes;
    int64_t chunk, checksum;
} part;

bool state_key_make(call *c, waste_model *model, const waste_request *request, state_key *key) {
    *key = (state_key){.shape = waste_model_state_shape(model)};
    const uint64_t *keys = waste_request_keys(request, &key->count);
    key->sound = key->count;
    key->digests = malloc((key->count + 1) * sizeof *key->digests);
    if (!key->digests) return fail_memory(&c->error);
    key->digests[0] = key->shape.tag;
    for (size_t i = 0; i < key->count; i++)
        key->digests[i + 1] = hash_word(key->digests[i], keys[i]);
    return true;
}

void state_key_free(state_key *key) {
    free(key->digests);
    *key = (state_key){0};
}

static uint64_t part_digest(const state_key *key, const part *p) {
    return hash_word(hash_word(key->digests[p->tokens], p->kind), p->start);
}

// Started from the digest, so that a sound chunk in the wrong place fails too.
static int64_t part_checksum(const state_key *key, const part *p, const void *data) {
    return libdeflate_crc32((uint32_t)part_digest(key, p), data, p->bytes);
}

// ---- Finding the parts that fit a prompt ----

// Parts of one kind that follow each other without a gap.
typedef struct {
    buffer parts;
    size_t end;  // where the next would start
    size_t tokens;
} chain;

static bool continues(const chain *found, const waste_state_shape *shape, const part *p) {
    if (p->start != found->end) return false;
    if (p->kind == ROWS)
        return p->tokens > p->start && p->bytes == (p->tokens - p->start) * shape->row_bytes;
    return (!found->end || p->tokens == found->tokens) && p->bytes <= shape->fixed_bytes - p->start;
}

// Among the parts for at most the first `limit` tokens. Reads no chunk.
static chain find_chain(call *c, int64_t session, const state_key *key, part_kind kind,
                        size_t limit) {
    sqlite3_stmt *query =
        sql_query(c,
                  "SELECT start, tokens, bytes, chunk, checksum, digest FROM "
                  "waste.waste_state_parts WHERE session = ? AND kind = ? ORDER BY start, chunk",
                  CELLS(cell_integer(session), cell_string(KIND_NAMES[kind])));
    chain found = {0};
    while (sql_step(c, query)) {
        int64_t row[6];
        for (size_t i = 0; i < COUNT_OF(row); i++) row[i] = sqlite3_column_int64(query, (int)i);
        part p = {kind, (size_t)row[0], (size_t)row[1], (size_t)row[2], row[3], row[4]};
        if (p.tokens > limit || (uint64_t)row[5] != part_digest(key, &p) ||
            !continues(&found, &key->shape, &p))
            continue;
        buffer_append(&found.parts, &p, sizeof p);
        found.end = kind == ROWS ? p.tokens : p.start + p.bytes;
        found.tokens = p.tokens;
    }
    sqlite3_finalize(query);
    if (found.parts.failed) sql_check(c, NULL, SQLITE_NOMEM);
    return found;
}

// ---- Restoring ----

// Gives the first part that cannot be read or is damaged, or NULL if all are now in the state.
static const part *load_chain(call *c, const state_key *key, const chain *found,
                              waste_state *state) {
    const part *parts = (const part *)found->parts.data, *damaged = NULL;
    if (!parts) return NULL;
    sqlite3_stmt *query = sql_prepare(c, "SELECT data FROM waste.waste_state_chunks WHERE id = ?");
    for (size_t i = 0; !damaged && i < found->parts.size / sizeof *parts; i++) {
        const part *p = &parts[i];
        bool exists = call_continue(c) && sql_bind(c, query, CELLS(cell_integer(p->chunk))) &&
                      sql_step(c, query);
        waste_bytes chunk = exists ? sql_cell(c, query, 0).bytes : (waste_bytes){0};
        if (!chunk.data || chunk.size != p->bytes ||
            part_checksum(key, p, chunk.data) != p->checksum)
            damaged = p;
        else if (p->kind == ROWS)
            waste_state_set_rows(state, p->start, p->tokens - p->start, chunk.data);
        else
            memcpy((char *)waste_state_fixed(state) + p->start, chunk.data, chunk.size);
    }
    sqlite3_finalize(query);
    return damaged;
}

// A recurrent state stands for exactly its own tokens, while attention rows serve any prefix.
static size_t usable_tokens(const waste_state_shape *shape, const chain *fixed, const chain *rows) {
    if (!shape->fixed_bytes) return rows->tokens;
    bool whole =
        fixed->end == shape->fixed_bytes && (!shape->row_bytes || rows->tokens == fixed->tokens);
    return whole ? fixed->tokens : 0;
}

// Lowers `key->sound` if it meets damaged rows.
static void try_restore(call *c, int64_t session, state_key *key, waste_request *request) {
    chain fixed = find_chain(c, session, key, FIXED, MIN(key->sound, key->count - 1));
    chain rows =
        find_chain(c, session, key, ROWS, key->shape.fixed_bytes ? fixed.tokens : key->sound);
    size_t tokens = sql_ok(c) ? usable_tokens(&key->shape, &fixed, &rows) : 0;
    waste_error no_room;
    waste_state *state = tokens > waste_request_resident(request)
                             ? waste_state_new(request, tokens, &no_room)
                             : NULL;
    const part *damaged = state ? load_chain(c, key, &rows, state) : NULL;
    if (damaged) key->sound = damaged->start;
    if (state && !damaged && !load_chain(c, key, &fixed, state))
        waste_request_resume(request, state);
    else
        waste_state_free(state);
    buffer_free(&fixed.parts);
    buffer_free(&rows.parts);
}

bool state_restore(call *c, int64_t session, state_key *key, waste_request *request) {
    try_restore(c, session, key, request);
    if (key->sound < key->count) try_restore(c, session, key, request);  // up to the damage
    if (c->code == SQLITE_INTERRUPT) return false;
    call_recover(c);
    return true;
}

// ---- Saving ----

typedef struct {
    int64_t session, next_chunk;
    const state_key *key;
    sqlite3_stmt *add_part, *add_chunk;
} writer;

// The part goes first: without its chunk it is only damage, while a chunk alone would never go.
static bool write_part(call *c, writer *w, part p, const void *data) {
    cell chunk = cell_integer(w->next_chunk++);
    sql_execute(c, w->add_part,
                CELLS(cell_integer(w->session), chunk, cell_string(KIND_NAMES[p.kind]),
                      cell_integer((int64_t)p.start), cell_integer((int64_t)p.tokens),
                      cell_integer((int64_t)p.bytes),
                      cell_integer((int64_t)part_digest(w->key, &p)),
                      cell_integer(part_checksum(w->key, &p, data))));
    return sql_execute(c, w->add_chunk, CELLS(chunk, cell_blob(data, p.bytes))) && call_continue(c);
}

static void write_rows(call *c, writer *w, const waste_state *state, size_t start) {
    size_t row_bytes = w->key->shape.row_bytes, length = waste_state_length(state);
    if (!row_bytes || start == length) return;
    size_t per_chunk = MIN(MAX(CHUNK_BYTES / row_bytes, 1), length - start);
    void *rows = malloc(per_chunk * row_bytes);
    if (!rows) sql_check(c, NULL, SQLITE_NOMEM);
    for (; start < length && sql_ok(c); start += per_chunk) {
        size_t count = MIN(per_chunk, length - start);
        waste_state_get_rows(state, start, count, rows);
        write_part(c, w, (part){ROWS, start, start + count, .bytes = count * row_bytes}, rows);
    }
    free(rows);
}

static void write_fixed(call *c, writer *w, waste_state *state) {
    size_t size = w->key->shape.fixed_bytes;
    for (size_t at = 0; at < size && sql_ok(c); at += CHUNK_BYTES) {
        part p = {FIXED, at, waste_state_length(state), .bytes = MIN(CHUNK_BYTES, size - at)};
        write_part(c, w, p, (char *)waste_state_fixed(state) + at);
    }
}

// Drops the parts up to `last_chunk`, but for the rows of the first `kept` positions.
static bool drop_parts(call *c, int64_t session, int64_t last_chunk, size_t kept) {
#define DROPPED "session = ?1 AND chunk <= ?2 AND NOT (kind = 'rows' AND tokens BETWEEN 1 AND ?3)"
    cells which =
        CELLS(cell_integer(session), cell_integer(last_chunk), cell_integer((int64_t)kept));
    sql_run(c,
            "DELETE FROM waste.waste_state_chunks WHERE id IN (SELECT chunk FROM "
            "waste.waste_state_parts AS own WHERE " DROPPED " AND NOT EXISTS (SELECT 1 FROM "
            "waste.waste_state_parts WHERE chunk = own.chunk AND session != ?1))",
            which);
    return sql_run(c, "DELETE FROM waste.waste_state_parts WHERE " DROPPED, which);
}

// The new parts go in before the old ones go. SQLite would have to journal a page that it both
// freed and filled in one transaction, but not one that an earlier turn freed.
bool state_save(call *c, int64_t session, const state_key *key, waste_state *state) {
    chain kept = find_chain(c, session, key, ROWS, MIN(key->sound, waste_state_length(state)));
    buffer_free(&kept.parts);
    int64_t last_chunk =
        sql_integer(c,
                    "SELECT max(ifnull((SELECT max(id) FROM waste.waste_state_chunks), 0), "
                    "ifnull((SELECT max(chunk) FROM waste.waste_state_parts), 0))",
                    NO_CELLS);
    if (last_chunk > INT64_MAX / 2) return fail(&c->error, WASTE_DAMAGED, "no chunk ids are left");
    writer w = {.session = session, .next_chunk = last_chunk + 1, .key = key};
    w.add_part =
        sql_prepare(c, "INSERT INTO waste.waste_state_parts VALUES (?, ?, ?, ?, ?, ?, ?, ?)");
    w.add_chunk = sql_prepare(c, "INSERT INTO waste.waste_state_chunks VALUES (?, ?)");
    write_rows(c, &w, state, kept.tokens);
    write_fixed(c, &w, state);
    sqlite3_finalize(w.add_part);
    sqlite3_finalize(w.add_chunk);
    return drop_parts(c, session, last_chunk, kept.tokens);
}

bool state_share(call *c, int64_t parent, int64_t fork) {
    return sql_run(c,
                   "INSERT OR REPLACE INTO waste.waste_state_parts SELECT ?, chunk, kind, start, "
                   "tokens, bytes, digest, checksum FROM waste.waste_state_parts WHERE session = ?",
                   CELLS(cell_integer(fork), cell_integer(parent)));
}

bool state_drop(call *c, int64_t session) {
    return drop_parts(c, session, INT64_MAX, 0);
}
