#include "sessions/session.h"

#include "base/numbers.h"
#include "core/schema.h"
#include "core/sql.h"
#include "sessions/state.h"
#include "sessions/text.h"

enum { FIRST_VERSION = 3 };

#define NOW "strftime('%Y-%m-%d %H:%M:%f', 'now')"
#define SELECT_SESSION                                                                             \
    "SELECT id, name, model, system, options, parent, state_tokens "                               \
    "FROM waste.waste_session_settings WHERE "

bool sessions_have_tables(call *c, bool *have) {
    int version;
    bool ok = schema_version(c, &version);
    *have = ok && version >= FIRST_VERSION;
    return ok;
}

static bool find(call *c, const char *sql, cell key, session *s) {
    if (!sessions_have_tables(c, &s->has_tables)) return false;
    if (!s->has_tables) return true;
    s->row = sql_query(c, sql, CELLS(key));
    cell row[7];
    if (!sql_step(c, s->row) || !sql_cells(c, s->row, 0, COUNT_OF(row), row)) return sql_ok(c);
    *s = (session){.has_tables = true,
                   .id = row[0].integer,
                   .name = row[1],
                   .model = row[2],
                   .system = row[3],
                   .options = row[4],
                   .parent = row[5].integer,
                   .state_tokens = row[6].integer,
                   .row = s->row};
    return true;
}

bool session_find(call *c, cell name, session *s) {
    *s = (session){.name = name};
    return find(c, SELECT_SESSION "name = ?", name, s);
}

bool session_find_id(call *c, int64_t id, session *s) {
    *s = (session){0};
    return find(c, SELECT_SESSION "id = ?", cell_integer(id), s);
}

void session_close(session *s) {
    sqlite3_finalize(s->row);
    *s = (session){0};
}

// ---- Options ----

static bool refuse_foreign_keys(call *c, const json_t *options, bool stored) {
    static const struct {
        const char *key, *reason;
        bool suits_a_turn;
    } FOREIGN[] = {
        {"messages", "its messages are the rows of waste_messages", false},
        {"session", "it is named already", false},
        {"model", "set the column \"model\"", true},
        {"system", "set the column \"system\"", true},
    };
    for (size_t i = 0; i < COUNT_OF(FOREIGN); i++) {
        const json_t *value = json_object_get(options, FOREIGN[i].key);
        if (value && !json_is_null(value) && (stored || !FOREIGN[i].suits_a_turn))
            return fail(&c->error, WASTE_INVALID, "a session takes no option \"%s\": %s",
                        FOREIGN[i].key, FOREIGN[i].reason);
    }
    return true;
}

// A null would mean the default, which for these two keys is the session's own.
static bool add_column(call *c, json_t *options, const char *key, cell value) {
    const json_t *given = json_object_get(options, key);
    return (given && !json_is_null(given)) || text_to_member(c, options, key, value);
}

json_t *session_options(call *c, const session *s, json_t *turn, bool *store_state) {
    json_t *options = options_parse(c, s->options);
    bool raw = false;
    *store_state = true;
    bool ok =
        options && refuse_foreign_keys(c, options, true) && refuse_foreign_keys(c, turn, false) &&
        (!turn || json_object_update(options, turn) == 0 || fail_memory(&c->error)) &&
        add_column(c, options, "model", s->model) && add_column(c, options, "system", s->system) &&
        options_take_flag(c, options, "store_state", store_state) &&
        options_take_flag(c, options, "raw", &raw) &&
        (!raw || fail(&c->error, WASTE_INVALID, "a session cannot be \"raw\": it is a chat"));
    json_object_del(options, "session");
    if (ok) return options;
    json_decref(options);
    return NULL;
}

// ---- Changes. A trigger on waste_messages may have made the row that they go on to write. ----

static bool copy_messages(call *c, cell from, cell to) {
#define COPIED                                                                                     \
    "position, role, content, reasoning, tool_calls, tool_call_id, name, finish, prompt_tokens, "  \
    "output_tokens, created_at, image"
    return sql_run(c,
                   "INSERT INTO waste.waste_messages(session, " COPIED ") SELECT ?, " COPIED
                   " FROM waste.waste_messages WHERE session = ?",
                   CELLS(to, from));
}

bool session_create(call *c, session *s, const session *parent) {
    if (parent) copy_messages(c, parent->name, s->name);
    s->id = sql_integer(
        c,
        "INSERT INTO waste.waste_session_settings(name, model, system, options, parent, "
        "state_tokens) SELECT ?1, ?2, ?3, ?4, ?5, ?6 WHERE true ON CONFLICT (name) DO UPDATE "
        "SET (model, system, options, parent, state_tokens) = (?2, ?3, ?4, ?5, ?6) RETURNING id",
        CELLS(s->name, s->model, text_for_storage(s->system), text_for_storage(s->options),
              parent ? cell_integer(parent->id) : NULL_CELL,
              cell_integer(parent ? parent->state_tokens : 0)));
    return sql_ok(c);
}

bool session_update(call *c, const session *old, const session *s) {
    cell id = cell_integer(old->id);
    sql_run(c, "UPDATE waste.waste_messages SET session = ?2 WHERE ?1 != ?2 AND session = ?1",
            CELLS(old->name, s->name));
    sql_run(c, "DELETE FROM waste.waste_session_settings WHERE name = ? AND id != ?",
            CELLS(s->name, id));
    return sql_run(
        c,
        "UPDATE waste.waste_session_settings "
        "SET (name, model, system, options, updated_at) = (?, ?, ?, ?, " NOW ") WHERE id = ?",
        CELLS(s->name, s->model, text_for_storage(s->system), text_for_storage(s->options), id));
}

bool session_delete(call *c, const session *s) {
    cells id = CELLS(cell_integer(s->id));
    sql_run(c, "DELETE FROM waste.waste_messages WHERE session = ?", CELLS(s->name));
    state_drop(c, s->id);
    sql_run(c, "UPDATE waste.waste_session_settings SET parent = NULL WHERE parent = ?", id);
    return sql_run(c, "DELETE FROM waste.waste_session_settings WHERE id = ?", id);
}

bool session_note_turn(call *c, const session *before, const char *model, cell system,
                       size_t state_tokens) {
    return sql_run(c,
                   "INSERT INTO waste.waste_session_settings(name, model, system, state_tokens) "
                   "VALUES (?1, ?2, ?3, ?4) ON CONFLICT (name) DO UPDATE SET model = "
                   "ifnull(model, ?2), system = ?3, state_tokens = ?4, updated_at = " NOW,
                   CELLS(before->name, cell_string(model),
                         text_for_storage(before->id ? before->system : system),
                         cell_integer((int64_t)state_tokens)));
}
