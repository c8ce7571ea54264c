// A reply on the terminal, for `run` and `chat`.
#pragma once

#include "cli/core/input.h"

// Streams the text to stdout. Reasoning and then a line of statistics go to stderr.
bool reply_stream(invocation *in, const prompt *p, const json_t *options);
