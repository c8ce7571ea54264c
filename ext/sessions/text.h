// Users' text on its way into and out of the tables of sessions.
#pragma once

#include "core/options.h"

// As TEXT, or as a BLOB if it has a NUL, where the .dump of SQLite 3.40 would cut TEXT short.
cell text_for_storage(cell value);

// Sets `object[key]` to a cell of any type, read as UTF-8. A NULL sets nothing.
bool text_to_member(call *c, json_t *object, const char *key, cell value);
