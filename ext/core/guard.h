// Keeps a database file from running the extension out of its own schema.
//
// SQLITE_DIRECTONLY covers views and triggers. It does not cover CHECK constraints on every
// version, nor functions that a virtual table such as FTS4 calls by name. A function cannot tell
// who called it, so every call is refused while a stored table or index mentions one that way.
#pragma once

#include "core/call.h"

bool guard_check(call *c);
