// waste_stream: a row for each piece of a reply as it is made, and a last row that sums it up.
#include <stdlib.h>

#include "core/request.h"
#include "core/statement.h"
#include "registry.h"
#include "sessions/turn.h"

enum { PROMPT, OPTIONS, IMAGE };
enum { CHANNEL, FIRST_RESULT };

typedef struct {
    waste_request *request;
    turn turn;  // with the option `session`: it owns the request
    bool summed_up;
} stream;

static void clear(void *state) {
    stream *s = state;
    if (s->request != s->turn.request) waste_request_free(s->request);
    turn_clear(&s->turn);
    *s = (stream){0};
}

static waste_request *start_alone(call *c, utterance said, json_t *options) {
    char *text = options_text(c, options);
    const task *t =
        text ? statement_task(c, (task_recipe){WASTE_GENERATE, .options = cell_string(text)})
             : NULL;
    free(text);
    return t ? request_start(c, t, (waste_input){.text = said.text.bytes}, said.images) : NULL;
}

static bool start(call *c, void *state, table_hints hints) {
    (void)hints;
    stream *s = state;
    clear(s);
    utterance said = {call_argument(c, PROMPT), call_arguments_from(c, IMAGE)};
    if (said.text.type == CELL_NULL) return true;
    json_t *options = options_parse(c, call_argument(c, OPTIONS));
    char *name = NULL;
    bool ok = options && options_take_name(c, options, "session", &name);
    if (ok && !name) s->request = start_alone(c, said, options);
    if (ok && name && turn_start(c, &s->turn, name, said, options)) s->request = s->turn.request;
    json_decref(options);
    free(name);
    return s->request != NULL;
}

// The last row's text is empty, so that joining the text of every row gives the reply.
static bool sum_up(call *c, stream *s, cell *row) {
    const waste_result *result =
        s->turn.request ? turn_finish(c, &s->turn, false) : request_wait(c, s->request);
    if (!result) return false;
    cell *columns = row + FIRST_RESULT;
    result_cells(result, columns);
    row[CHANNEL] = cell_string("text");
    columns[RESULT_TEXT] = cell_string("");
    s->summed_up = true;
    return true;
}

static bool next(call *c, void *state, cell *row, bool *ended) {
    stream *s = state;
    *ended = !s->request || s->summed_up;
    if (*ended) return true;
    waste_piece piece;
    bool no_more;
    if (!request_next_piece(c, s->request, &piece, &no_more)) return false;
    if (no_more) return sum_up(c, s, row);
    row[CHANNEL] = cell_string(piece.channel == WASTE_CHANNEL_TEXT ? "text" : "reasoning");
    row[FIRST_RESULT + RESULT_TEXT] = cell_text(piece.text);
    return true;
}

const table_spec stream_table = {
    .name = "waste_stream",
    .columns = "channel, text, probability, reasoning, tool_calls, finish, prompt_tokens, "
               "cached_tokens, output_tokens",
    .arguments = {"prompt", "options", IMAGE_ARGUMENTS},
    .required = 1,
    .state_size = sizeof(stream),
    .start = start,
    .next = next,
    .clear = clear,
};
