// Writing for people: sizes, times, notes and the progress bar.
#pragma once

#include <stdio.h>

#include "base/error.h"

typedef struct {
    char text[24];
} label;

label size_label(double bytes);
label time_label(double seconds);

// Text from a model or a file. On a terminal, the characters that would control it are left out.
void terminal_write(FILE *stream, waste_bytes text);
bool terminal_has_style(FILE *stream);

void terminal_report(const waste_error *error);

// Turns off notes and the bar.
void terminal_be_quiet(void);
bool terminal_is_quiet(void);
// A line on stderr.
void note(const char *format, ...) PRINTF_LIKE(1);

// Whether to call progress_show(): stderr is a terminal, and it has been a moment since the last.
bool progress_is_due(void);
// `amount` says how much is done, in words. A `seconds_left` that is not positive is unknown.
void progress_show(double share, const char *amount, double seconds_left);
void progress_clear(void);
