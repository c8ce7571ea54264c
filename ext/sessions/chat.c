// waste_chat: takes a turn in a session.
#include "registry.h"
#include "sessions/turn.h"

enum { SESSION, MESSAGE, OPTIONS, FIRST_IMAGE };

static bool chat(call *c) {
    const char *name = call_string(c, SESSION, "the session's name");
    if (!name) return false;
    utterance said = {call_argument(c, MESSAGE), call_arguments_from(c, FIRST_IMAGE)};
    if (said.text.type == CELL_NULL) return true;
    json_t *options = options_parse(c, call_argument(c, OPTIONS));
    turn t = {0};
    bool started = options && turn_start(c, &t, name, said, options);
    const waste_result *reply = started ? turn_finish(c, &t, true) : NULL;
    bool ok = reply && function_answer(c, cell_text(reply->text));
    turn_clear(&t);
    json_decref(options);
    return ok;
}

const function_spec chat_function = {
    .name = "waste_chat",
    .usage = "session, message [, options [, image, ...]]",
    .least = 2,
    .most = ANY_NUMBER,
    .run = chat,
};
