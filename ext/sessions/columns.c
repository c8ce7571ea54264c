#include "sessions/columns.h"

#include "core/sql.h"
#include "sessions/turn.h"

#define OF_SESSION(value) "SELECT " value " FROM waste.waste_session_settings AS s WHERE id = ?"
#define REPLIES "FROM waste.waste_messages WHERE session = s.name AND role = 'assistant'"

static const struct {
    const char *name, *type, *sql;
} COLUMNS[SESSION_COLUMNS] = {
    {"name", "TEXT", OF_SESSION("name")},
    {"model", "TEXT", OF_SESSION("model")},
    {"system", "TEXT", OF_SESSION("system")},
    {"options", "TEXT", OF_SESSION("options")},
    {"parent", "TEXT",
     OF_SESSION("(SELECT name FROM waste.waste_session_settings WHERE id = s.parent)")},
    {"turns", "INTEGER", OF_SESSION("(SELECT count(*) " REPLIES ")")},
    {"tokens", "INTEGER",
     OF_SESSION("ifnull((SELECT prompt_tokens + output_tokens " REPLIES
                " AND prompt_tokens NOT NULL ORDER BY position DESC LIMIT 1), 0)")},
    {"state_bytes", "INTEGER",
     "SELECT ifnull(sum(bytes), 0) FROM waste.waste_state_parts WHERE session = ?"},
    {"resident", "INTEGER", NULL},
    {"created_at", "TEXT", OF_SESSION("created_at")},
    {"updated_at", "TEXT", OF_SESSION("updated_at")},
};

const char *column_name(session_column column) {
    return COLUMNS[column].name;
}

const char *column_type(session_column column) {
    return COLUMNS[column].type;
}

static bool read_resident(call *c, int64_t id, cell *value) {
    session s;
    bool resident = false;
    bool ok = session_find_id(c, id, &s) && turn_is_resident(c, &s, &resident);
    session_close(&s);
    *value = cell_integer(resident);
    return ok;
}

bool column_read(call *c, column_reader *reader, int64_t id, session_column column, cell *value) {
    if (column == COLUMN_RESIDENT) return read_resident(c, id, value);
    sqlite3_stmt **query = &reader->queries[column];
    if (!*query) *query = sql_prepare(c, COLUMNS[column].sql);
    bool found = sql_bind(c, *query, CELLS(cell_integer(id))) && sql_step(c, *query);
    *value = found ? sql_cell(c, *query, 0) : NULL_CELL;
    return sql_ok(c);
}

void column_reader_clear(column_reader *reader) {
    for (int i = 0; i < SESSION_COLUMNS; i++) sqlite3_finalize(reader->queries[i]);
    *reader = (column_reader){0};
}
