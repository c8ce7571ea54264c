// Lines from the user, with editing and history on a terminal.
#pragma once

#include <stdbool.h>

// Whether stdin and stdout are a terminal.
bool lines_start(void);
// From malloc(), without its end. NULL at the end of the input, and after an interrupt.
char *lines_read(const char *invitation);
