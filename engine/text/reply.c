// Bytes reach a channel by these steps: spelled markers are taken out, characters are made whole,
// and stop strings are looked for.
#include "text/reply.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "text/format.h"
#include "text/unicode.h"

#define BUFFERS_OF(r)                                                                              \
    {                                                                                              \
        &(r)->channels[0], &(r)->channels[1], &(r)->head, &(r)->body, &(r)->calls, &(r)->partial,  \
            &(r)->whole, &(r)->unspelled, &(r)->stack, &(r)->call_name, &(r)->call_arguments       \
    }

static void watch_spelled(reply_parser *r, bool thinking) {
    const char *const *spelled = r->syntax->spelled;
    for (int i = 0; i < SPELLED_COUNT; i++) {
        bool counts = spelled[i] && (i == SPELLED_CALL ? r->tools != NULL : thinking);
        phrase_watch_add(&r->spelled, span_of(counts ? spelled[i] : ""));
    }
}

reply_parser *reply_new(const chat_format *chat, const conversation *talk, const json_t *stops) {
    reply_parser *r = calloc(1, sizeof *r);
    if (!r) return NULL;
    r->chat = chat;
    for (size_t i = 0; i < json_array_size(stops); i++)
        phrase_watch_add(&r->stops, span_of_json(json_array_get(stops, i)));
    if (!talk || !chat->style) return r;
    r->syntax = chat->style->syntax;
    if (json_array_size(talk->tools) && !span_is(span_of_json(talk->tool_choice), "none"))
        r->tools = json_incref((json_t *)talk->tools);
    watch_spelled(r, talk->thinking);
    r->syntax->start(r, talk);
    return r;
}

void reply_free(reply_parser *r) {
    if (!r) return;
    buffer *buffers[] = BUFFERS_OF(r);
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buffer_free(buffers[i]);
    phrase_watch_free(&r->stops);
    phrase_watch_free(&r->spelled);
    json_decref(r->tools);
    json_decref(r->members);
    free(r);
}

static void write_characters(reply_parser *r, span text) {
    if (r->skips_newlines) text = span_trim_start(text, '\n');
    if (!text.size || r->ended) return;
    r->skips_newlines = false;
    if (r->place == TO_REASONING)
        span_append(&r->channels[TO_REASONING], text);
    else
        r->ended = phrase_watch_read(&r->stops, &text, &r->channels[TO_TEXT]) >= 0;
}

void reply_write(reply_parser *r, span bytes) {
    if (r->place == TO_HEAD || r->place == TO_BODY)
        span_append(r->place == TO_HEAD ? &r->head : &r->body, bytes);
    if (r->place > TO_REASONING) return;
    span_append(&r->partial, bytes);
    buffer_truncate(&r->whole, 0);
    size_t tail = unicode_repair_part(&r->whole, span_of_buffer(&r->partial));
    if (tail) memmove(r->partial.data, r->partial.data + r->partial.size - tail, tail);
    buffer_truncate(&r->partial, tail);
    write_characters(r, span_of_buffer(&r->whole));
}

// The model has gone on to something else in the middle of a character.
static void abandon_character(reply_parser *r) {
    if (r->partial.size) write_characters(r, span_of(REPLACEMENT_CHARACTER));
    buffer_truncate(&r->partial, 0);
}

// Newlines at the end of a channel wait, in case they turn out to be layout.
waste_bytes reply_channel(const reply_parser *r, waste_channel channel) {
    span text = span_of_buffer(&r->channels[channel]);
    bool waits = channel == WASTE_CHANNEL_REASONING || (r->tools && !r->finished);
    if (waits && r->syntax && r->syntax->pads) text = span_trim_end(text, '\n');
    return (waste_bytes){text.data, text.size};
}

void reply_go(reply_parser *r, reply_place place) {
    abandon_character(r);
    if (r->place == TO_TEXT && place != TO_TEXT) {
        phrase_watch_flush(&r->stops, &r->channels[TO_TEXT]);
        buffer_truncate(&r->channels[TO_TEXT], reply_channel(r, WASTE_CHANNEL_TEXT).size);
    }
    r->place = place;
}

static void write_unspelled(reply_parser *r) {
    reply_write(r, span_of_buffer(&r->unspelled));
    buffer_truncate(&r->unspelled, 0);
}

static void flush_spelled(reply_parser *r) {
    phrase_watch_flush(&r->spelled, &r->unspelled);
    write_unspelled(r);
}

static void follow_spelled(reply_parser *r, int spelled) {
    if (spelled != SPELLED_CALL) {
        if (spelled == SPELLED_ANSWER_OPEN) reply_go(r, TO_TEXT);
        r->ended |= spelled == SPELLED_ANSWER_CLOSE && r->place == TO_TEXT;
        r->skips_newlines = true;
    } else if (r->place == TO_TEXT && !r->channels[TO_TEXT].size) {
        r->syntax->mark(r, CALL_OPEN);
    } else {  // further into a reply, the model may be quoting
        reply_write(r, span_of(r->syntax->spelled[spelled]));
    }
}

static void read_ordinary(reply_parser *r, span bytes) {
    while (bytes.size && !r->ended) {
        int spelled = phrase_watch_read(&r->spelled, &bytes, &r->unspelled);
        write_unspelled(r);
        if (spelled >= 0) follow_spelled(r, spelled);
    }
}

// The marker that the token is, or -1.
static int marker_of(const reply_parser *r, int32_t id) {
    for (int i = 0; r->syntax && id >= 0 && i < MAX_MARKERS; i++)
        if (r->chat->markers[i] == id) return i;
    return -1;
}

bool reply_push(reply_parser *r, int32_t id) {
    if (r->ended) return false;
    r->left_reasoning = false;
    if (chat_is_end(r->chat, id)) {
        flush_spelled(r);
        abandon_character(r);
        return false;
    }
    int marker = marker_of(r, id);
    if (marker >= 0) flush_spelled(r);
    if (marker < 0 || !r->syntax->mark(r, marker))
        read_ordinary(r, span_of_bytes(tokenizer_piece(r->chat->words, id)));
    return !r->ended;
}

bool reply_finish(reply_parser *r, waste_error *error) {
    if (!r->finished) {
        flush_spelled(r);
        buffer_truncate(&r->partial, 0);  // a character that the token limit cut is left out
        if (r->syntax) r->syntax->finish(r);
        phrase_watch_flush(&r->stops, &r->channels[TO_TEXT]);
        if (r->call_count) buffer_append_text(&r->calls, "]");
        r->finished = r->ended = true;
    }
    buffer *buffers[] = BUFFERS_OF(r);
    for (size_t i = 0; i < COUNT_OF(buffers); i++) r->failed |= buffers[i]->failed;
    return !r->failed || fail_memory(error);
}

bool reply_in_text(const reply_parser *r) {
    return r->place == TO_TEXT;
}

bool reply_lead_in(const reply_parser *r, buffer *ids, waste_error *error) {
    const char *markup = r->left_reasoning ? r->syntax->lead_in : NULL;
    return !markup || tokenizer_encode(r->chat->words, (waste_bytes){markup, strlen(markup)}, true,
                                       ids, error);
}

const char *reply_tool_calls(const reply_parser *r) {
    return r->call_count && !r->failed ? r->calls.data : NULL;
}
