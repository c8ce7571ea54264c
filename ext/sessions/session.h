// A session's row of waste_session_settings, and the changes that touch all of its tables.
//
// Under a writer there are no savepoints, and SQLite undoes our statements only after a fault of
// its own, such as a full disk. So each change writes waste_messages first, with one statement: it
// is the one table where a user's rows or triggers may refuse.
#pragma once

#include "core/options.h"

typedef struct {
    bool has_tables;
    int64_t id;  // 0 when there is no such session
    cell name, model, system, options;
    int64_t parent, state_tokens;
    sqlite3_stmt *row;  // owns the cells, and holds the database still until it is closed
} session;

// Whether the database has the tables of sessions yet.
bool sessions_have_tables(call *c, bool *have);

// Both succeed when there is no such session. Pair with session_close() either way.
bool session_find(call *c, cell name, session *s);
bool session_find_id(call *c, int64_t id, session *s);
void session_close(session *s);

// The options for a task: the session's own, with its model and system prompt, overridden by those
// of one turn, which may be NULL. Takes `store_state` out.
json_t *session_options(call *c, const session *s, json_t *turn, bool *store_state);

// These run within schema_write_anywhere().

// Sets `s->id`. A fork gets the messages of `parent`, which is otherwise NULL.
bool session_create(call *c, session *s, const session *parent);
bool session_update(call *c, const session *old, const session *s);
bool session_delete(call *c, const session *s);
// After a turn's messages are in. A session that the turn began keeps its model and system prompt.
bool session_note_turn(call *c, const session *before, const char *model, cell system,
                       size_t state_tokens);
