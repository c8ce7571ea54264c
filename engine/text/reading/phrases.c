#include "text/reading/phrases.h"

void phrase_watch_add(phrase_watch *watch, span phrase) {
    buffer_append(&watch->phrases, &phrase, sizeof phrase);
}

void phrase_watch_free(phrase_watch *watch) {
    buffer_free(&watch->phrases);
    buffer_free(&watch->held);
}

static void release(phrase_watch *watch, size_t size, buffer *out) {
    buffer *held = &watch->held;
    out->failed |= held->failed || watch->phrases.failed;
    if (!size) return;
    buffer_append(out, held->data, size);
    memmove(held->data, held->data + size, held->size - size);
    buffer_truncate(held, held->size - size);
}

void phrase_watch_flush(phrase_watch *watch, buffer *out) {
    release(watch, watch->held.size, out);
}

// The longest phrase that ends the text, or -1.
static int phrase_ending(const span *phrases, int count, span text) {
    int found = -1;
    for (int i = 0; i < count; i++)
        if (phrases[i].size > (found < 0 ? 0 : phrases[found].size) && span_ends(text, phrases[i]))
            found = i;
    return found;
}

// Where the longest tail of the text starts that could grow into a phrase.
static size_t open_tail(const span *phrases, int count, span text) {
    for (size_t at = 0; at < text.size; at++)
        for (int i = 0; i < count; i++)
            if (span_starts(phrases[i], span_from(text, at))) return at;
    return text.size;
}

// Byte by byte, so that the outcome does not depend on where the stream is split.
int phrase_watch_read(phrase_watch *watch, span *input, buffer *out) {
    const span *phrases = (const span *)watch->phrases.data;
    int count = (int)(watch->phrases.size / sizeof *phrases);
    while (count && input->size) {
        buffer_append(&watch->held, input->data, 1);
        *input = span_from(*input, 1);
        span held = span_of_buffer(&watch->held);
        int found = phrase_ending(phrases, count, held);
        release(watch,
                found < 0 ? open_tail(phrases, count, held) : held.size - phrases[found].size, out);
        if (found < 0) continue;
        buffer_truncate(&watch->held, 0);
        return found;
    }
    span_append(out, *input);
    *input = span_from(*input, input->size);
    return -1;
}
