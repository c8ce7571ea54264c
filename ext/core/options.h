// JSON options. The extension takes out the keys that are its own; the engine checks the rest.
#pragma once

#include "base/json.h"
#include "core/call.h"

// Any JSON value. `what` is for the message.
json_t *options_parse_value(call *c, cell text, const char *what);
// An object, empty when `text` is NULL.
json_t *options_parse(call *c, cell text);

// Each removes its key, and leaves `*value` as it was when the key is absent or null.
bool options_take_flag(call *c, json_t *options, const char *key, bool *value);
bool options_take_count(call *c, json_t *options, const char *key, size_t *value);
bool options_take_name(call *c, json_t *options, const char *key, char **value);  // from malloc()

// Fails if any key is left. `accepted` lists the keys that the function takes.
bool options_refuse_rest(call *c, json_t *options, const char *accepted);

// From malloc().
char *options_text(call *c, json_t *options);

// Reads a JSON array of token ids into `ids`, as int32_t.
bool options_parse_ids(call *c, cell text, buffer *ids);
