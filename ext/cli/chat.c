// waste chat: a conversation that is kept as a session, through waste_stream.
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "cli/commands.h"
#include "cli/core/interrupt.h"
#include "cli/core/lines.h"
#include "cli/core/model.h"
#include "cli/core/reply.h"
#include "cli/core/terminal.h"

typedef struct {
    invocation *in;
    database *db;
    const char *system;  // for each session that is opened
    prompt next;
    bool interactive, ended;
} chat;

static value session(const chat *c) {
    return value_string(json_string_value(json_object_get(c->in->options, "session")));
}

static bool has_session(chat *c) {
    return database_integer(c->db, "SELECT 1 FROM waste_sessions WHERE name = ?",
                            VALUES(session(c)));
}

// ---- What a line that starts with a slash can do ----

// A new session is stored by its first turn, so one that is never used leaves nothing.
static bool open_session(chat *c, const char *name) {
    char *chosen = database_text(
        c->db,
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
        "SELECT ifnull(nullif(?, ''), (SELECT name FROM (SELECT strftime('%Y%m%d-%H%M%S', 'now', "
        "'localtime') || iif(i > 1, '-' || i, '') AS name FROM n) "
        "WHERE name NOT IN (SELECT name FROM waste_sessions)))",
        VALUES(value_string(name)));
    if (!chosen) return false;
    if (json_object_set_new(c->in->options, "session", json_string(chosen)))
        error_set(c->db->error, WASTE_INVALID, "a session's name must be UTF-8 text");
    long long turns = database_integer(c->db, "SELECT turns FROM waste_sessions WHERE name = ?",
                                       VALUES(session(c)));
    if (database_ok(c->db))
        note(turns ? "Session %s, continued after turn %lld." : "Session %s.", chosen, turns);
    free(chosen);
    return database_ok(c->db);
}

static bool fork_session(chat *c, const char *name) {
    return database_run(c->db, "INSERT INTO waste_sessions(name, parent) VALUES (?, ?)",
                        VALUES(value_string(name), session(c))) &&
           open_session(c, name);
}

static bool delete_session(chat *c, const char *name) {
    if (!database_run(c->db, "DELETE FROM waste_sessions WHERE name = ?",
                      VALUES(value_string(name))))
        return false;
    return sqlite3_changes(c->db->handle) ||
           fail(c->db->error, WASTE_INVALID, "there is no session \"%s\"", name);
}

static bool list_sessions(chat *c, const char *unused) {
    (void)unused;
    return database_print(
        c->db,
        "SELECT format('%s %-20s %4d turns %10s  %s  %s', iif(name = ?, '*', ' '), name, turns, "
        "format_size(state_bytes), datetime(updated_at, 'localtime'), model) "
        "FROM waste_sessions ORDER BY updated_at",
        VALUES(session(c)));
}

static bool show_history(chat *c, const char *unused) {
    (void)unused;
    return database_print(c->db,
                          "SELECT role || ': ' || coalesce(content, tool_calls, '(image)') "
                          "FROM waste_messages WHERE session = ? ORDER BY position",
                          VALUES(session(c)));
}

static bool add_image(chat *c, const char *path) {
    return prompt_add_image_file(&c->next, path, c->db->error);
}

static bool quit(chat *c, const char *unused) {
    (void)unused;
    return c->ended = true;
}

static bool print_actions(chat *c, const char *unused);

static const struct {
    const char *name, *argument, *help;
    bool (*run)(chat *c, const char *argument);
} ACTIONS[] = {
    {"/new", "", "start another session", open_session},
    {"/reset", "", NULL, open_session},
    {"/open", "NAME", "start or continue the session of this name", open_session},
    {"/fork", "NAME", "go on in a copy of this session", fork_session},
    {"/delete", "NAME", "delete a session", delete_session},
    {"/sessions", "", "list the sessions", list_sessions},
    {"/history", "", "show this session's messages", show_history},
    {"/image", "FILE", "add an image to the next message", add_image},
    {"/quit", "", "leave; so does Ctrl-D", quit},
    {"/exit", "", NULL, quit},
    {"/help", "", NULL, print_actions},
};

static bool print_actions(chat *c, const char *unused) {
    (void)c, (void)unused;
    for (size_t i = 0; i < COUNT_OF(ACTIONS); i++)
        if (ACTIONS[i].help)
            printf("%-10s%-6s%s\n", ACTIONS[i].name, ACTIONS[i].argument, ACTIONS[i].help);
    puts("Ctrl-C drops the turn in progress. Put a message of several lines between two lines of\n"
         "\"\"\", and a space before one that starts with a slash.");
    return true;
}

static bool act(chat *c, char *line) {
    for (char *end = line + strlen(line); end[-1] == ' ';) *--end = '\0';
    char *argument = line + strcspn(line, " ");
    while (*argument == ' ') *argument++ = '\0';
    for (size_t i = 0; i < COUNT_OF(ACTIONS); i++) {
        if (strcmp(ACTIONS[i].name, line) != 0) continue;
        if (!*argument == !*ACTIONS[i].argument) return ACTIONS[i].run(c, argument);
        return fail(c->db->error, WASTE_INVALID, "usage: %s %s", line, ACTIONS[i].argument);
    }
    return fail(c->db->error, WASTE_INVALID, "there is no %.60s; try /help", line);
}

// ---- Turns ----

static bool read_block(chat *c) {
    char *line;
    for (const char *gap = ""; (line = lines_read("... ")) && strcmp(line, "\"\"\"") != 0;
         gap = "\n") {
        buffer_format(&c->next.text, "%s%s", gap, line);
        free(line);
    }
    free(line);
    return interrupt_check(c->db->error);
}

// The system prompt is stored with the session, so that it holds when the session is continued.
static bool store_system(chat *c) {
    return !c->system ||
           database_run(c->db,
                        has_session(c) ? "UPDATE waste_sessions SET system = ?2 WHERE name = ?1"
                                       : "INSERT INTO waste_sessions(name, system) VALUES (?1, ?2)",
                        VALUES(session(c), value_string(c->system)));
}

// Locking first makes chats that share a database wait for each other before a turn. Otherwise two
// that stream at once would each block the other's save, and one would lose its reply.
static bool answer(chat *c) {
    bool ok = database_run(c->db, "BEGIN IMMEDIATE", NO_VALUES) && store_system(c) &&
              reply_stream(c->in, &c->next, c->in->options) &&
              database_run(c->db, "COMMIT", NO_VALUES);
    if (!ok) sqlite3_exec(c->db->handle, "ROLLBACK", NULL, NULL, NULL);
    return ok;
}

static bool take_turn(chat *c, const char *line) {
    bool is_block = strcmp(line, "\"\"\"") == 0;
    if (!is_block) buffer_append_text(&c->next.text, line);
    bool ok = (!is_block || read_block(c)) && (!c->next.text.failed || fail_memory(c->db->error)) &&
              answer(c);
    prompt_free(&c->next);
    return ok;
}

static bool take_line(chat *c) {
    if (c->interactive) putchar('\n');
    char *line = lines_read("> ");
    bool ok = interrupt_check(c->db->error);
    if (!line && c->interactive) putchar('\n');
    if (!line) c->ended = ok;
    if (ok && line && line[strspn(line, " \t")])
        ok = *line == '/' ? act(c, line) : take_turn(c, line);
    free(line);
    return ok;
}

// At a terminal, neither an error nor Ctrl-C ends the conversation.
static bool converse(chat *c) {
    while (!c->ended) {
        if (take_line(c)) continue;
        if (!c->interactive || interrupt_seen() == SIGTERM) return false;
        if (!interrupt_seen()) terminal_report(c->db->error);
        c->db->error->status = WASTE_OK;
        interrupt_catch(c->db->handle);
    }
    return true;
}

static bool run_chat(invocation *in) {
    chat c = {.in = in, .db = &in->db, .system = setting_text(in, "system")};
    if (!model_open_database(in, true) || !model_attach(in)) return false;
    c.interactive = lines_start();
    if (c.interactive) note("Chatting with %s. /help lists what you can do.", in->model);
    bool ok = open_session(&c, setting_text(in, "session")) && converse(&c) && model_learn(in);
    if (ok && c.interactive && has_session(&c))
        note("Continue with --session %s", (const char *)session(&c).bytes.data);
    prompt_free(&c.next);
    return ok;
}

const command chat_command = {
    .name = "chat",
    .operands = "MODEL",
    .summary = "hold a conversation that is kept",
    .details = "Each line is a turn. Sessions are kept in --db, or else in\n"
               "~/.local/share/waste/waste.db, with what the model has computed for them, so\n"
               "that one can be continued at once. --db :memory: keeps nothing.",
    .flag_groups =
        FOR_MODEL | FOR_DATABASE | FOR_CHAT | FOR_SAMPLING | FOR_REPLY | FOR_LEARNING | FOR_QUIET,
    .run = run_chat,
};
