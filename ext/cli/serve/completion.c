#include "cli/serve/completion.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/numbers.h"
#include "cli/core/interrupt.h"
#include "cli/core/terminal.h"
#include "os/thread.h"

enum { CHANNEL, TEXT, FINISH, TOOL_CALLS, PROMPT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS };
#define SELECT_ROWS                                                                                \
    "SELECT channel, text, finish, tool_calls, prompt_tokens, cached_tokens, output_tokens "       \
    "FROM waste_stream"

// A waiting call runs a few instructions now and then, to notice interrupts.
enum { INSTRUCTIONS_PER_LOOK = 8 };

// ---- Rows ----

static int should_stop(void *context) {
    const completion *c = context;
    return interrupt_seen() || http_has_left(c->client);
}

static bool next_row(completion *c) {
    http_keep_waiting(c->client, true);
    sqlite3_progress_handler(c->db->handle, INSTRUCTIONS_PER_LOOK, should_stop, c);
    bool ok = database_step(c->db, c->rows);
    sqlite3_progress_handler(c->db->handle, 0, NULL, NULL);
    http_keep_waiting(c->client, false);
    return ok;
}

// Models have different efforts, or none, and refuse the others before any work is done.
static bool first_row(completion *c) {
    waste_status *status = &c->db->error->status;
    for (;; *status = WASTE_OK) {
        sqlite3_finalize(c->rows);
        c->rows = prompt_query(c->db, SELECT_ROWS, &c->question.prompt, c->question.options, "");
        if (next_row(c)) return true;
        bool refused = *status == WASTE_INVALID || *status == WASTE_UNSUPPORTED;
        if (!refused || !question_try_other_effort(&c->question)) return false;
    }
}

static bool at_last_row(const completion *c) {
    return sqlite3_column_type(c->rows, FINISH) != SQLITE_NULL;
}

static bool at_reasoning(const completion *c) {
    return strcmp(column_string(c->rows, CHANNEL), "reasoning") == 0;
}

static void note_finish(const completion *c) {
    note("200 %d tokens in (%d cached), %d out, %s, %s", sqlite3_column_int(c->rows, PROMPT_TOKENS),
         sqlite3_column_int(c->rows, CACHED_TOKENS), sqlite3_column_int(c->rows, OUTPUT_TOKENS),
         column_string(c->rows, FINISH), time_label(clock_seconds() - c->started_at).text);
}

// ---- OpenAI's objects. Each function takes the values that it is given. ----

static json_t *usage(const completion *c) {
    int prompt_tokens = sqlite3_column_int(c->rows, PROMPT_TOKENS);
    int output = sqlite3_column_int(c->rows, OUTPUT_TOKENS);
    return json_pack("{sisisis{si}}", "prompt_tokens", prompt_tokens, "completion_tokens", output,
                     "total_tokens", prompt_tokens + output, "prompt_tokens_details",
                     "cached_tokens", sqlite3_column_int(c->rows, CACHED_TOKENS));
}

// NULL if there are none.
static json_t *tool_calls(const completion *c) {
    waste_bytes text = column_bytes(c->rows, TOOL_CALLS);
    json_t *calls =
        text.size ? json_parse(text.data, text.size, WASTE_DAMAGED, c->db->error) : NULL;
    while (c->question.wants_one_call && json_array_size(calls) > 1) json_array_remove(calls, 1);
    for (size_t i = 0; c->question.streams && i < json_array_size(calls); i++)
        json_object_set_new(json_array_get(calls, i), "index", json_integer((json_int_t)i));
    return calls;
}

static json_t *envelope(const completion *c, json_t *choices, json_t *counts) {
    const char *kind = c->question.streams ? "chat.completion.chunk" : "chat.completion";
    return json_pack(
        "{sssssIsssoso*}", "id", c->id, "object", c->question.is_chat ? kind : "text_completion",
        "created", (json_int_t)c->created, "model", c->model, "choices", choices, "usage", counts);
}

// `content` is a message for a chat, and otherwise a string.
static json_t *choices(const completion *c, json_t *content, const char *finish) {
    const char *key = c->question.streams ? "delta" : "message";
    return json_pack("[{sisosnss?}]", "index", 0, c->question.is_chat ? key : "text", content,
                     "logprobs", "finish_reason", finish);
}

static json_t *string_of(const buffer *text) {
    return text->failed ? NULL : json_stringn(text->size ? text->data : "", text->size);
}

static enum MHD_Result send_error(const completion *c) {
    return http_send_error(c->client, http_status_of(c->db->error), c->db->error->message);
}

// ---- Whole ----

static json_t *whole_content(const completion *c, const buffer *text, const buffer *reasoning) {
    if (!c->question.is_chat) return string_of(text);
    json_t *calls = tool_calls(c);
    return json_pack("{sssoso*so*}", "role", "assistant", "content",
                     calls && !text->size ? json_null() : string_of(text), "reasoning_content",
                     reasoning->size ? string_of(reasoning) : NULL, "tool_calls", calls);
}

static enum MHD_Result send_whole(completion *c) {
    buffer text = {0}, reasoning = {0};
    for (bool more = true; more && !at_last_row(c); more = next_row(c)) {
        waste_bytes piece = column_bytes(c->rows, TEXT);
        buffer_append(at_reasoning(c) ? &reasoning : &text, piece.data, piece.size);
    }
    json_t *content = database_ok(c->db) ? whole_content(c, &text, &reasoning) : NULL;
    buffer_free(&text);
    buffer_free(&reasoning);
    if (!database_ok(c->db)) return json_decref(content), send_error(c);
    note_finish(c);
    return http_send_json(
        c->client, MHD_HTTP_OK,
        envelope(c, choices(c, content, column_string(c->rows, FINISH)), usage(c)));
}

// ---- Streamed ----

static void add_event(completion *c, json_t *data) {
    waste_error ignored;
    char *text = json_finish(data, &ignored);
    c->events.failed |= !text;
    if (text) buffer_format(&c->events, "data: %s\n\n", text);
    free(text);
}

static void add_chunk(completion *c, json_t *content, const char *finish) {
    add_event(c, envelope(c, choices(c, content, finish), NULL));
}

static void add_ending(completion *c) {
    json_t *calls = tool_calls(c);
    if (calls) add_chunk(c, json_pack("{so}", "tool_calls", calls), NULL);
    add_chunk(c, c->question.is_chat ? json_object() : json_string(""),
              column_string(c->rows, FINISH));
    if (c->question.wants_usage) add_event(c, envelope(c, json_array(), usage(c)));
    buffer_append_text(&c->events, "data: [DONE]\n\n");
    c->ended = true;
    note_finish(c);
}

static void add_row(completion *c) {
    if (at_last_row(c)) return add_ending(c);
    waste_bytes piece = column_bytes(c->rows, TEXT);
    json_t *text = json_stringn(piece.data, piece.size);
    const char *key = at_reasoning(c) ? "reasoning_content" : "content";
    add_chunk(c, c->question.is_chat ? json_pack("{so}", key, text) : text, NULL);
}

// The status has been sent, so an event is the only way left to say it.
static void add_error(completion *c) {
    unsigned status = http_status_of(c->db->error);
    note("%u %s", status, c->db->error->message);
    add_event(c, http_error_body(status, c->db->error->message));
    c->ended = true;
}

static ssize_t read_events(void *context, uint64_t position, char *room, size_t capacity) {
    (void)position;
    completion *c = context;
    if (c->sent == c->events.size) {
        if (c->ended) return MHD_CONTENT_READER_END_OF_STREAM;
        buffer_truncate(&c->events, c->sent = 0);
        (next_row(c) ? add_row : add_error)(c);
    }
    if (c->events.failed) return MHD_CONTENT_READER_END_WITH_ERROR;
    size_t size = MIN(capacity, c->events.size - c->sent);
    memcpy(room, c->events.data + c->sent, size);
    c->sent += size;
    return (ssize_t)size;
}

static enum MHD_Result send_events(completion *c) {
    if (c->question.is_chat)
        add_chunk(c, json_pack("{ssss}", "role", "assistant", "content", ""), NULL);
    add_row(c);
    return http_send(
        c->client, MHD_HTTP_OK, "text/event-stream",
        http.MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 16 * KIB, read_events, c, NULL));
}

// The first row comes before the headers, so that a request that cannot run gets its own status.
enum MHD_Result completion_send(completion *c) {
    unsigned long long noise;
    sqlite3_randomness(sizeof noise, &noise);
    snprintf(c->id, sizeof c->id, "%s-%016llx", c->question.is_chat ? "chatcmpl" : "cmpl", noise);
    c->created = time(NULL);
    c->started_at = clock_seconds();
    bool started = first_row(c);
    question_free(&c->question);
    if (!started) return send_error(c);
    return c->question.streams ? send_events(c) : send_whole(c);
}

void completion_free(completion *c) {
    sqlite3_finalize(c->rows);
    question_free(&c->question);
    buffer_free(&c->events);
}
