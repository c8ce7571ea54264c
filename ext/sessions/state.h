// What the model has computed for a session, cached in waste_state_parts and waste_state_chunks.
// sql/003_sessions.sql describes the format.
#pragma once

#include "core/call.h"

// The tokens of one request's prompt, against which stored parts are checked. Start from {0}.
typedef struct {
    waste_state_shape shape;
    uint64_t *digests;  // [n] stands for the model and the first n tokens
    size_t count;
    size_t sound;  // stored rows from this position on are known to be damaged
} state_key;

bool state_key_make(call *c, waste_model *model, const waste_request *request, state_key *key);
void state_key_free(state_key *key);

// Starts the request from as much stored state as fits it, unless memory has more. Whatever is
// stale or damaged is passed over, so this fails only when it is interrupted.
bool state_restore(call *c, int64_t session, state_key *key, waste_request *request);

// These run within schema_write_anywhere().

// Adds the rows that are not stored yet, replaces the recurrent part, and drops what is stale.
bool state_save(call *c, int64_t session, const state_key *key, waste_state *state);
// Lets a fork use its parent's chunks, which stay for as long as either needs them.
bool state_share(call *c, int64_t parent, int64_t fork);
bool state_drop(call *c, int64_t session);
