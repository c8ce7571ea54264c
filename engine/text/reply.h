// Reads a reply token by token into text, reasoning and tool calls.
#pragma once

#include "text/chat.h"

typedef struct reply_parser reply_parser;

// `talk` is the conversation that was rendered, or NULL after a raw prompt. `stops` is an array of
// strings that outlives the parser, or NULL.
reply_parser *reply_new(const chat_format *chat, const conversation *talk, const json_t *stops);
void reply_free(reply_parser *reply);

// Returns false when the token ends the reply: an end token, or one that completes a stop string.
bool reply_push(reply_parser *reply, int32_t id);
// Releases what was held back, but for a character that the last token left unfinished.
// Fails only if memory ran out at some point.
bool reply_finish(reply_parser *reply, waste_error *error);

// What is certain so far: valid UTF-8 that later tokens only add to. The address may change.
waste_bytes reply_channel(const reply_parser *reply, waste_channel channel);
// Whether the next ordinary token would go to the text channel, so that a constraint applies.
bool reply_in_text(const reply_parser *reply);
// Appends the int32_t ids that the format has between the reasoning that just ended and the answer,
// if any. Push them before a constraint starts, which would keep the model from writing them.
bool reply_lead_in(const reply_parser *reply, buffer *ids, waste_error *error);
// After reply_finish(): a JSON array in OpenAI's form, or NULL without calls.
const char *reply_tool_calls(const reply_parser *reply);
