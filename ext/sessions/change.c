#include "sessions/change.h"

#include <string.h>

#include "core/sql.h"
#include "core/task.h"
#include "sessions/session.h"
#include "sessions/state.h"

static bool same_value(cell a, cell b) {
    if (a.type == CELL_NULL || b.type == CELL_NULL) return a.type == b.type;
    if (a.type == CELL_INTEGER && b.type == CELL_INTEGER) return a.integer == b.integer;
    return a.bytes.size == b.bytes.size && memcmp(a.bytes.data, b.bytes.data, a.bytes.size) == 0;
}

static bool fail_constraint(call *c, int code, const char *kind) {
    c->code = code;
    return fail(&c->error, WASTE_INVALID, "%s constraint failed: waste_sessions.name", kind);
}

static bool fail_read_only(call *c, session_column column) {
    return fail(&c->error, WASTE_INVALID, "the column \"%s\" cannot be %s", column_name(column),
                column == COLUMN_PARENT ? "changed" : "set");
}

static bool read_name(call *c, cell *name) {
    if (call_argument(c, COLUMN_NAME).type == CELL_NULL)
        return fail_constraint(c, SQLITE_CONSTRAINT_NOTNULL, "NOT NULL");
    *name = cell_string(call_string(c, COLUMN_NAME, "the name"));
    return name->type != CELL_NULL;
}

// Tries the settings on the model, and names the default model if they name none. Until a model is
// attached, the first turn has to do both.
static bool check_settings(call *c, session *s, bool *store_state) {
    json_t *options = session_options(c, s, NULL, store_state);
    bool has_model = options && (s->model.type != CELL_NULL ||
                                 sql_integer(c, "SELECT 1 FROM waste.waste_models", NO_CELLS));
    task trial = {0};
    bool ok = has_model ? task_open(c, WASTE_GENERATE, options, &trial) : options && sql_ok(c);
    if (trial.model) s->model = cell_string(trial.model->name);  // the statement keeps the model
    task_close(&trial);
    json_decref(options);
    return ok;
}

// Leaves the name to session `owner`, or to a new one for 0.
static bool claim_name(call *c, const change *wanted, cell name, int64_t owner) {
    session holder;
    bool ok = session_find(c, name, &holder);
    if (ok && holder.id && holder.id != owner)
        ok = wanted->replaces ? session_delete(c, &holder)
                              : fail_constraint(c, SQLITE_CONSTRAINT_UNIQUE, "UNIQUE");
    session_close(&holder);
    return ok;
}

// ---- INSERT ----

static bool find_parent(call *c, cell name, session *parent) {
    if (call_argument(c, COLUMN_PARENT).type == CELL_NULL) return true;
    const char *wanted = call_string(c, COLUMN_PARENT, "the parent");
    if (!wanted || !session_find(c, cell_string(wanted), parent)) return false;
    if (!parent->id)
        return fail(&c->error, WASTE_INVALID, "there is no session '%s' to fork", wanted);
    return !same_value(name, parent->name) ||
           fail(&c->error, WASTE_INVALID, "a fork needs another name than its parent's");
}

static cell given_or(const call *c, session_column column, cell inherited) {
    cell given = call_argument(c, (int)column);
    return given.type == CELL_NULL ? inherited : given;
}

bool change_insert(call *c, void *context) {
    change *wanted = context;
    for (session_column column = COLUMN_PARENT + 1; column < SESSION_COLUMNS; column++)
        if (call_argument(c, (int)column).type != CELL_NULL) return fail_read_only(c, column);
    session s = {0}, parent = {0};
    bool ok = read_name(c, &s.name) && find_parent(c, s.name, &parent), store_state;
    s.model = given_or(c, COLUMN_MODEL, parent.model);
    s.system = given_or(c, COLUMN_SYSTEM, parent.system);
    s.options = given_or(c, COLUMN_OPTIONS, parent.options);
    ok = ok && check_settings(c, &s, &store_state) && claim_name(c, wanted, s.name, 0) &&
         session_create(c, &s, parent.id ? &parent : NULL) &&
         (!parent.id || !store_state || state_share(c, parent.id, s.id));
    wanted->id = s.id;
    session_close(&parent);
    return ok;
}

// ---- UPDATE and DELETE. OR REPLACE may have removed the row since SQLite chose it. ----

// In an UPDATE with FROM, SQLite 3.40 gives every column a value, so one that is as it was passes.
// Two change by themselves: `resident` at any time, and `parent` as the statement renames sessions.
static bool check_read_only(call *c, const change *wanted, bool renames) {
    bool gives_all = !memchr(wanted->unchanged, true, sizeof wanted->unchanged);
    column_reader reader = {0};
    bool ok = true;
    for (session_column column = COLUMN_PARENT; ok && column < SESSION_COLUMNS; column++) {
        bool drifts = column == COLUMN_RESIDENT || (column == COLUMN_PARENT && renames);
        if (wanted->unchanged[column] || (gives_all && drifts)) continue;
        cell present;
        ok = column_read(c, &reader, wanted->id, column, &present) &&
             (same_value(present, call_argument(c, (int)column)) || fail_read_only(c, column));
    }
    column_reader_clear(&reader);
    return ok;
}

static bool update(call *c, const change *wanted, const session *old) {
    session s = *old;
    cell *settings[] = {
        [COLUMN_MODEL] = &s.model, [COLUMN_SYSTEM] = &s.system, [COLUMN_OPTIONS] = &s.options};
    bool differs = false, store_state = true;
    for (int column = COLUMN_MODEL; column <= COLUMN_OPTIONS; column++) {
        cell given = call_argument(c, column);
        if (wanted->unchanged[column] || same_value(given, *settings[column])) continue;
        *settings[column] = given;
        differs = true;
    }
    // A mere rename needs no model: the session's may have been detached.
    return (wanted->unchanged[COLUMN_NAME] || read_name(c, &s.name)) &&
           check_read_only(c, wanted, !same_value(s.name, old->name)) &&
           (!differs || check_settings(c, &s, &store_state)) &&
           claim_name(c, wanted, s.name, old->id) && session_update(c, old, &s) &&
           (store_state || state_drop(c, old->id));
}

bool change_update(call *c, void *context) {
    const change *wanted = context;
    session old;
    bool ok = session_find_id(c, wanted->id, &old) && (!old.id || update(c, wanted, &old));
    session_close(&old);
    return ok;
}

bool change_delete(call *c, void *context) {
    const change *wanted = context;
    session old;
    bool ok = session_find_id(c, wanted->id, &old) && (!old.id || session_delete(c, &old));
    session_close(&old);
    return ok;
}
