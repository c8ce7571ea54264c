#include "sessions/history.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "core/sql.h"
#include "sessions/text.h"

// ---- Reading ----

enum { POSITION, ROLE, CONTENT, REASONING, TOOL_CALLS, TOOL_CALL_ID, NAME, IMAGE, COLUMN_COUNT };

static uint64_t hash_cells(uint64_t hash, cells list) {
    for (const cell *item = list.items; item < list.items + list.count; item++)
        hash = hash_bytes(hash_word(hash, item->type), item->bytes.data, item->bytes.size);
    return hash;
}

static bool fail_at(call *c, const char *name, const char *position) {
    return fail_within(&c->error, "waste_messages, session '%.200s', position %.40s", name,
                       position);
}

static bool read_position(call *c, cell position, history *h) {
    double number = position.type == CELL_INTEGER ? (double)position.integer : position.real;
    if ((position.type != CELL_INTEGER && position.type != CELL_REAL) || fabs(number) > 1e15)
        return fail(&c->error, WASTE_BAD_INPUT, "position must be a number of at most 15 digits");
    h->next_position = (int64_t)number + 1;
    return true;
}

static bool read_tool_calls(call *c, cell text, json_t *message) {
    if (!text.bytes.size) return true;
    json_t *calls = options_parse_value(c, text, "tool_calls");
    return calls &&
           (json_object_set_new(message, "tool_calls", calls) == 0 || fail_memory(&c->error));
}

static bool add_part(call *c, json_t *parts, const char *type, cell text) {
    json_t *part = json_pack("{ss}", "type", type);
    if (json_array_append_new(parts, part)) return fail_memory(&c->error);
    return text_to_member(c, part, "text", text);
}

// Images go ahead of the text, as they did when the turn was taken.
static bool read_content(call *c, const cell *row, json_t *message, history *h) {
    json_t *parts = json_object_get(message, "content");
    if (row[IMAGE].type != CELL_NULL) {
        if (row[IMAGE].type != CELL_BLOB)
            return fail(&c->error, WASTE_BAD_INPUT, "image must be a BLOB of an image file");
        if (!parts && json_object_set_new(message, "content", parts = json_array()))
            return fail_memory(&c->error);
        cells_pack(CELLS(row[IMAGE]), &h->images);
        h->image_count++;
        if (!add_part(c, parts, "image", NULL_CELL)) return false;
    }
    if (!parts) return text_to_member(c, message, "content", row[CONTENT]);
    return !row[CONTENT].bytes.size || add_part(c, parts, "text", row[CONTENT]);
}

static bool has_role(const json_t *message, cell role) {
    const json_t *known = json_object_get(message, "role");
    return known && role.bytes.size && json_string_length(known) == role.bytes.size &&
           memcmp(json_string_value(known), role.bytes.data, role.bytes.size) == 0;
}

static bool note_places(call *c, const cell *row, history *h) {
    char message[40], image[40];
    snprintf(message, sizeof message, "messages[%zu]", json_array_size(h->messages) - 1);
    snprintf(image, sizeof image, "image %zu", h->image_count);
    json_t *position = json_string(row[POSITION].bytes.data);
    bool ok = json_object_set(h->places, message, position) == 0 &&
              (row[IMAGE].type == CELL_NULL || json_object_set(h->places, image, position) == 0);
    json_decref(position);
    return ok || fail_memory(&c->error);
}

static bool read_row(call *c, const cell *row, history *h) {
    if (!read_position(c, row[POSITION], h)) return false;
    json_t *message = h->unfinished;
    if (!has_role(message, row[ROLE]) &&
        json_array_append_new(h->messages, message = json_object()))
        return fail_memory(&c->error);
    h->unfinished = row[IMAGE].type != CELL_NULL && row[CONTENT].type == CELL_NULL ? message : NULL;
    return text_to_member(c, message, "role", row[ROLE]) && read_content(c, row, message, h) &&
           text_to_member(c, message, "reasoning", row[REASONING]) &&
           read_tool_calls(c, row[TOOL_CALLS], message) &&
           text_to_member(c, message, "tool_call_id", row[TOOL_CALL_ID]) &&
           text_to_member(c, message, "name", row[NAME]) && note_places(c, row, h);
}

bool history_read(call *c, const session *s, history *h) {
    *h = (history){.messages = json_array(),
                   .places = json_object(),
                   .next_position = 1,
                   .digest = hash_cells(0, CELLS(s->model, s->system, s->options))};
    if (!h->messages || !h->places) return fail_memory(&c->error);
    if (!s->has_tables) return true;
    sqlite3_stmt *rows =
        sql_query(c,
                  "SELECT position, role, content, reasoning, tool_calls, tool_call_id, name, "
                  "image FROM waste.waste_messages WHERE session = ? ORDER BY position",
                  CELLS(s->name));
    cell row[COLUMN_COUNT];
    bool ok = true;
    while (ok && sql_step(c, rows) && sql_cells(c, rows, 0, COLUMN_COUNT, row)) {
        h->digest = hash_cells(h->digest, (cells){row, COLUMN_COUNT});
        ok = read_row(c, row, h) ||
             fail_at(c, s->name.bytes.data,
                     row[POSITION].type ? sql_string(c, rows, POSITION) : "NULL");
    }
    sqlite3_finalize(rows);
    return ok && sql_ok(c) && (!h->images.failed || fail_memory(&c->error));
}

void history_free(history *h) {
    json_decref(h->messages);
    json_decref(h->places);
    buffer_free(&h->images);
    *h = (history){0};
}

void history_continue(history *h, utterance *said) {
    size_t count = json_array_size(h->messages);
    bool silent = !said->text.bytes.size;
    for (int i = 0; i < said->images.count; i++) silent &= said->images.items[i].type == CELL_NULL;
    if (silent && count) said->text = NULL_CELL;
    // The engine puts the images that no message claims in the new one.
    if (!silent && has_role(h->unfinished, cell_string("user"))) {
        h->unfinished = NULL;
        json_array_remove(h->messages, count - 1);
    }
}

void history_name_row(call *c, const char *name, const json_t *places) {
    char *message = c->error.message, *rest = strstr(message, ": ");
    const json_t *position =
        rest ? json_object_getn(places, message, (size_t)(rest - message)) : NULL;
    if (!position) return;
    memmove(message, rest + 2, strlen(rest + 2) + 1);
    (void)fail_at(c, name, json_string_value(position));
}

// ---- Appending ----

typedef struct {
    cell role, content, image, reasoning, tool_calls, finish, prompt_tokens, output_tokens;
} new_row;

typedef struct {
    buffer sql, parameters;
    cell session;
    int64_t position;
} insertion;

static void add_row(insertion *insert, new_row row) {
    buffer_format(&insert->sql, "%s(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                  insert->parameters.size ? ", " : "");
    cell key[] = {insert->session, cell_integer(insert->position++)};
    buffer_append(&insert->parameters, key, sizeof key);
    buffer_append(&insert->parameters, &row, sizeof row);
}

// A row for each image, and the text in the last of them.
static void add_utterance(insertion *insert, utterance said) {
    new_row row = {.role = cell_string("user")};
    for (int i = 0; i < said.images.count; i++) {
        if (said.images.items[i].type == CELL_NULL) continue;
        if (row.image.type != CELL_NULL) add_row(insert, row);
        row.image = said.images.items[i];
    }
    row.content = text_for_storage(said.text);
    add_row(insert, row);
}

bool history_append(call *c, const session *s, const history *h, utterance said,
                    const waste_result *reply) {
    insertion insert = {.session = s->name, .position = h->next_position};
    buffer_append_text(&insert.sql,
                       "INSERT INTO waste.waste_messages(session, position, role, content, image, "
                       "reasoning, tool_calls, finish, prompt_tokens, output_tokens) VALUES ");
    if (said.text.type != CELL_NULL) add_utterance(&insert, said);
    cell result[RESULT_COLUMN_COUNT];
    result_cells(reply, result);
    add_row(&insert, (new_row){.role = cell_string("assistant"),
                               .content = text_for_storage(result[RESULT_TEXT]),
                               .reasoning = text_for_storage(result[RESULT_REASONING]),
                               .tool_calls = result[RESULT_TOOL_CALLS],
                               .finish = result[RESULT_FINISH],
                               .prompt_tokens = result[RESULT_PROMPT_TOKENS],
                               .output_tokens = result[RESULT_OUTPUT_TOKENS]});
    cells parameters = {(cell *)insert.parameters.data,
                        (int)(insert.parameters.size / sizeof(cell))};
    bool ok = insert.sql.failed || insert.parameters.failed
                  ? fail_memory(&c->error)
                  : sql_run(c, insert.sql.data, parameters);
    buffer_free(&insert.sql);
    buffer_free(&insert.parameters);
    return ok;
}
