// The command line: one table of flags, its parser and its help.
#pragma once

#include "cli/core/invocation.h"

// Fills the operands, options and settings. `argv[0]` is the command's name.
bool flags_parse(invocation *in, int argc, char **argv);
void flags_print_help(const command *of);
