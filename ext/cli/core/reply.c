#include "cli/core/reply.h"

#include <string.h>

#include "cli/core/meter.h"
#include "cli/core/terminal.h"
#include "os/thread.h"

enum {
    CHANNEL,
    TEXT,
    FINISH,
    TOOL_CALLS,
    PROBABILITY,
    PROMPT_TOKENS,
    CACHED_TOKENS,
    OUTPUT_TOKENS
};

typedef struct {
    FILE *open_line;  // the stream whose last line has no end yet
    double first_piece_at, last_piece_at;
} display;

static void end_line(display *d) {
    if (d->open_line) putc('\n', d->open_line);
    fflush(stdout);
    d->open_line = NULL;
}

static void show(display *d, FILE *stream, waste_bytes text) {
    if (!text.size || (stream == stderr && terminal_is_quiet())) return;
    if (d->open_line != stream) end_line(d);
    bool faint = stream == stderr && terminal_has_style(stderr);
    if (faint) fputs("\033[2m", stream);
    terminal_write(stream, text);
    if (faint) fputs("\033[0m", stream);
    fflush(stream);
    d->open_line = ((const char *)text.data)[text.size - 1] == '\n' ? NULL : stream;
}

static void describe(sqlite3_stmt *last, meter growth, double output_seconds) {
    int prompt_tokens = sqlite3_column_int(last, PROMPT_TOKENS);
    int cached = sqlite3_column_int(last, CACHED_TOKENS);
    int output = sqlite3_column_int(last, OUTPUT_TOKENS);
    bool is_label = sqlite3_column_type(last, PROBABILITY) != SQLITE_NULL;
    buffer line = {0};
    if (growth.load_seconds > 0)
        buffer_format(&line, "loaded in %s; ", time_label(growth.load_seconds).text);
    buffer_format(&line, "%d tokens in", prompt_tokens);
    if (cached) buffer_format(&line, " (%d cached)", cached);
    buffer_format(&line, ", %s; %d out", time_label(growth.seconds - output_seconds).text, output);
    // The first token comes with the prompt, and a whole reply may come in one piece.
    if (output > 1 && output_seconds > 0)
        buffer_format(&line, ", %.1f/s", (output - 1) / output_seconds);
    if (is_label)
        buffer_format(&line, "; probability %.3f", sqlite3_column_double(last, PROBABILITY));
    meter_describe_experts(growth, "; ", &line);
    if (!line.failed) note("[%s]", line.data);
    buffer_free(&line);
}

bool reply_stream(invocation *in, const prompt *p, const json_t *options) {
    database *db = &in->db;
    meter start = meter_read(in);
    display d = {0};
    sqlite3_stmt *rows =
        prompt_query(db,
                     "SELECT channel, text, finish, tool_calls, probability, "
                     "prompt_tokens, cached_tokens, output_tokens FROM waste_stream",
                     p, options, "");
    while (database_step(db, rows) && sqlite3_column_type(rows, FINISH) == SQLITE_NULL) {
        d.last_piece_at = clock_seconds();
        if (d.first_piece_at == 0) d.first_piece_at = d.last_piece_at;
        bool is_reasoning = strcmp(column_string(rows, CHANNEL), "reasoning") == 0;
        show(&d, is_reasoning ? stderr : stdout, column_bytes(rows, TEXT));
    }
    end_line(&d);
    if (database_ok(db)) {
        double output_seconds =
            d.last_piece_at > d.first_piece_at ? clock_seconds() - d.first_piece_at : 0;
        show(&d, stdout, column_bytes(rows, TOOL_CALLS));
        end_line(&d);
        if (strcmp(column_string(rows, FINISH), "length") == 0 &&
            !json_object_get(options, "max_tokens"))
            fputs("waste: the reply was cut short; raise --max-tokens or --context\n", stderr);
        describe(rows, meter_since(in, start), output_seconds);
    }
    return database_finish(db, rows);
}
