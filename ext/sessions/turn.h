// One turn of a session: read it, run the model, and then write it.
//
// No lock is held while the model runs. A turn is stored only if the session is still as the turn
// found it, so turns never interleave.
#pragma once

#include "sessions/history.h"
#include "sessions/state.h"

// Start from {0}.
typedef struct {
    waste_request *request;
    char *name;
    utterance said;
    json_t *system;  // or NULL
    json_t *places;  // of the history
    task task;
    uint64_t digest;  // of the history that it answers
    state_key key;
    bool store_state;
} turn;

// Submits `t->request`. The cells of `said` must last until the turn is over. `options` override
// the session's own. Pair with turn_clear() either way.
bool turn_start(call *c, turn *t, const char *name, utterance said, json_t *options);
// Waits for the reply. Stores the messages, wholly or not at all, and then the state if it can.
// With `whole`, fails as request_wait_whole() does.
const waste_result *turn_finish(call *c, turn *t, bool whole);
// A turn that was not stored leaves nothing behind.
void turn_clear(turn *t);

// Whether the next turn would find in memory all the state that the last one kept.
bool turn_is_resident(call *c, const session *s, bool *resident);
