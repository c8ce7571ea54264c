#include "sessions/turn.h"

#include <stdlib.h>
#include <string.h>

#include "core/connection.h"
#include "core/schema.h"
#include "core/sql.h"

// ---- Starting ----

static bool open_task(call *c, turn *t, const session *s, const history *h, json_t *given) {
    json_t *options = session_options(c, s, given, &t->store_state);
    if (!options) return false;
    t->system = json_incref(json_object_get(options, "system"));
    bool ok = (json_object_set(options, "messages", h->messages) == 0 || fail_memory(&c->error)) &&
              task_open(c, WASTE_GENERATE, options, &t->task);
    json_decref(options);
    return ok;
}

static bool make_request(call *c, turn *t, const history *h) {
    buffer images = {0};
    cells_unpack((waste_bytes){h->images.data, h->images.size}, &images);
    for (int i = 0; i < t->said.images.count; i++)
        buffer_append(&images, &t->said.images.items[i], sizeof(cell));
    waste_input input = {.text = t->said.text.bytes, .keep_state = true};
    cells all = {(cell *)images.data, (int)(images.size / sizeof(cell))};
    if (images.failed)
        (void)fail_memory(&c->error);
    else
        t->request = request_new(c, &t->task, input, all);
    buffer_free(&images);
    return t->request != NULL;
}

// Renders the prompt. Nothing runs yet.
static bool prepare(call *c, turn *t, const session *s, json_t *options) {
    history h;
    bool ok = history_read(c, s, &h);
    t->digest = h.digest;
    t->places = json_incref(h.places);
    history_continue(&h, &t->said);
    ok = ok && open_task(c, t, s, &h, options) && make_request(c, t, &h);
    history_free(&h);
    return ok;
}

bool turn_start(call *c, turn *t, const char *name, utterance said, json_t *options) {
    *t = (turn){.name = strdup(name), .said = said};
    if (!t->name) return fail_memory(&c->error);
    // Better now than after the minutes that a reply can take.
    if (sqlite3_db_readonly(c->db, sql_home(c)) == 1) return sql_check(c, NULL, SQLITE_READONLY);
    session s;
    bool ok = session_find(c, cell_string(name), &s) && prepare(c, t, &s, options) &&
              state_key_make(c, t->task.model->engine, t->request, &t->key) &&
              (!s.id || state_restore(c, s.id, &t->key, t->request));
    session_close(&s);
    if (ok)
        waste_submit(&t->request, 1);
    else
        history_name_row(c, name, t->places);
    return ok;
}

void turn_clear(turn *t) {
    waste_request_free(t->request);
    task_close(&t->task);
    state_key_free(&t->key);
    json_decref(t->system);
    json_decref(t->places);
    free(t->name);
    *t = (turn){0};
}

// ---- Storing ----

typedef struct {
    const turn *turn;
    const waste_result *reply;
    waste_state *state;  // or NULL, when the budget had no room to keep it
    size_t state_tokens;
} outcome;

static bool check_unchanged(call *c, const turn *t, const history *now) {
    if (now->digest == t->digest) return true;
    c->code = SQLITE_BUSY;
    return fail(&c->error, WASTE_IO,
                "session '%s' was changed while this turn ran, so the turn was not stored",
                t->name);
}

static bool write_messages(call *c, void *context) {
    const outcome *o = context;
    const turn *t = o->turn;
    const char *text = json_string_value(t->system);
    cell system = text ? cell_text((waste_bytes){text, json_string_length(t->system)}) : NULL_CELL;
    session s;
    history h = {0};
    bool ok = session_find(c, cell_string(t->name), &s) && history_read(c, &s, &h) &&
              check_unchanged(c, t, &h) && history_append(c, &s, &h, t->said, o->reply) &&
              session_note_turn(c, &s, t->task.model->name, system, o->state_tokens);
    history_free(&h);
    session_close(&s);
    return ok;
}

// Since the messages went in, another connection may have deleted the session or taken a turn.
static bool write_state(call *c, void *context) {
    const outcome *o = context;
    session s;
    bool ok = session_find(c, cell_string(o->turn->name), &s) &&
              (s.state_tokens != (int64_t)o->state_tokens ||
               state_save(c, s.id, &o->turn->key, o->state));
    session_close(&s);
    return ok;
}

static bool is_writing(const call *c) {
    return sqlite3_txn_state(c->db, sql_home(c)) == SQLITE_TXN_WRITE;
}

// A state is only a cache, so a failure to store it matters only if it took the turn with it: a
// full disk or an interrupt can make SQLite roll back the caller's whole transaction.
static bool store_state(call *c, outcome *o) {
    bool uncommitted = is_writing(c);
    if (!schema_write_anywhere(c, write_state, o) && uncommitted && !is_writing(c)) return false;
    call_recover(c);
    return true;
}

static bool store(call *c, turn *t, const waste_result *reply) {
    outcome o = {t, reply, .state = waste_request_state(t->request)};
    if (o.state) o.state_tokens = waste_state_length(o.state);
    bool ok = schema_write_anywhere(c, write_messages, &o) &&
              (!o.state || !t->store_state || store_state(c, &o));
    if (c->code == SQLITE_BUSY_SNAPSHOT)
        error_prefix(&c->error, "the turn was not stored, because another connection committed "
                                "while this one had a read open");
    waste_state_free(o.state);
    return ok;
}

const waste_result *turn_finish(call *c, turn *t, bool whole) {
    const waste_result *reply = request_wait(c, t->request);
    if (!reply) {
        history_name_row(c, t->name, t->places);
    } else if (whole && !request_wait_whole(c, t->request)) {
        error_prefix(&c->error, "the prompt took %zu tokens", t->key.count);
        return NULL;
    }
    return reply && store(c, t, reply) ? reply : NULL;
}

// ---- Looking ----

static bool is_loaded(const call *c, cell name) {
    for (const open_model *model = c->connection->models; model; model = model->next)
        if (name.type == CELL_TEXT && strcmp(model->name, name.bytes.data) == 0 &&
            waste_model_stats(model->engine).loaded)
            return true;
    return false;
}

// A session whose next turn would fail has nothing in memory that it could use.
bool turn_is_resident(call *c, const session *s, bool *resident) {
    turn t = {0};
    *resident = s->state_tokens > 0 && is_loaded(c, s->model) && prepare(c, &t, s, NULL) &&
                waste_request_resident(t.request) >= (size_t)s->state_tokens;
    turn_clear(&t);
    return sql_ok(c);
}
