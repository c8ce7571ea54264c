// The database that a command works in, and the model that its first operand names.
#pragma once

#include "cli/core/invocation.h"

// From here on, Ctrl-C interrupts SQL. `flags` adds to those for writing and creating.
bool model_open_at(invocation *in, const char *path, int flags);
// Opens --db. Without it, opens the user's own database if there is something to keep, and
// otherwise one in memory.
bool model_open_database(invocation *in, bool keeps);
// Attaches a folder, or finds a model that is attached already. Names it in `in->options`.
bool model_attach(invocation *in);
// Both of those, for a command that keeps nothing but what --learn asks for.
bool model_open(invocation *in);
// With --learn, stores the experts in most demand.
bool model_learn(invocation *in);
