// Watches a stream of bytes for any of some phrases, holding back what may be the start of one.
#pragma once

#include "text/span.h"

typedef struct {
    buffer phrases;  // spans
    buffer held;
} phrase_watch;

// The text must outlive the watch. An empty one is never seen.
void phrase_watch_add(phrase_watch *watch, span phrase);
void phrase_watch_free(phrase_watch *watch);

// Takes bytes from `input` up to the end of the first phrase, and returns its index, or -1 once all
// are taken. What is not part of a phrase goes to `out`.
int phrase_watch_read(phrase_watch *watch, span *input, buffer *out);
// Releases what is held.
void phrase_watch_flush(phrase_watch *watch, buffer *out);
