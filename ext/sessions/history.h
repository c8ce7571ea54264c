// A session's rows of waste_messages, as the engine takes them.
#pragma once

#include "core/request.h"
#include "sessions/session.h"

typedef struct {
    json_t *messages;    // in OpenAI's form
    json_t *unfinished;  // the last of them, if its last row has an image and no content
    buffer images;       // packed cells, one for each image part
    size_t image_count;
    json_t *places;  // from where the engine would find a fault, such as "image 2", to the position
    int64_t next_position;
    uint64_t digest;  // of the settings and the rows, to notice any change to either
} history;

// What the user says in a turn. With NULL text there is no message, and the model just goes on.
typedef struct {
    cell text;
    cells images;
} utterance;

// Pair with history_free() either way.
bool history_read(call *c, const session *s, history *h);
void history_free(history *h);

// Readies the two for the engine, so that it sees what it will see when both are read back.
void history_continue(history *h, utterance *said);

// Rewords an error of the engine's about a stored message or image so that it names the row.
void history_name_row(call *c, const char *name, const json_t *places);

// Adds a whole turn with one statement.
bool history_append(call *c, const session *s, const history *h, utterance said,
                    const waste_result *reply);
