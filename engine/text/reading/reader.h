// The inside of a reply parser. A format's syntax reacts to its markers by sending the ordinary
// tokens that follow to one place or another.
#pragma once

#include "text/reading/phrases.h"
#include "text/reply.h"

enum { MAX_MARKERS = 7 };

// Markers that a model spells in ordinary tokens. They count only if the request calls for them:
// the last with tools, and the others with thinking.
enum {
    SPELLED_THINK_OPEN,
    SPELLED_THINK_CLOSE,
    SPELLED_ANSWER_OPEN,
    SPELLED_ANSWER_CLOSE,
    SPELLED_CALL,
    SPELLED_COUNT
};

typedef enum { TO_TEXT, TO_REASONING, TO_HEAD, TO_BODY, TO_NOWHERE } reply_place;

typedef struct {
    const char *tokens[MAX_MARKERS];  // the markers, in an order of the syntax's own
    const char *spelled[SPELLED_COUNT];
    bool pads;            // newlines around reasoning and before calls are layout, not text
    const char *lead_in;  // markup between reasoning and the answer, or NULL
    void (*start)(reply_parser *r, const conversation *talk);
    // False if the marker means nothing here, and is text.
    bool (*mark)(reply_parser *r, int marker);
    void (*finish)(reply_parser *r);
    void (*read_call)(reply_parser *r, span head, span body);
} reply_syntax;

struct reply_parser {
    const chat_format *chat;
    const reply_syntax *syntax;  // NULL after a raw prompt
    json_t *tools;
    reply_place place;
    bool ended, finished, skips_newlines;
    bool left_reasoning;  // by the latest token, with the lead-in still to come
    buffer channels[2];   // by waste_channel, as TO_TEXT and TO_REASONING are
    buffer head, body;    // of a call, or of whatever else a syntax collects
    buffer calls;         // JSON, short of its closing bracket
    size_t call_count;
    phrase_watch stops, spelled;
    buffer partial, whole, unspelled;  // bytes on their way to a channel
    // For a syntax with nested elements:
    buffer stack, call_name, call_arguments;
    json_t *members;
    bool failed;
};

void reply_go(reply_parser *r, reply_place place);
// Sends bytes to the current place.
void reply_write(reply_parser *r, span bytes);
// An empty id is replaced by one of ours, and blank arguments by an empty object.
void reply_add_call(reply_parser *r, span id, span name, span arguments);
// Likewise from a JSON value, which may be NULL.
void reply_add_call_value(reply_parser *r, span name, const json_t *arguments);
// The JSON value that the text is, or NULL.
json_t *reply_parse_json(reply_parser *r, span text);
// Sets a member of `r->members`, taking the value; NULL stands for the text itself.
void reply_set_member(reply_parser *r, span key, json_t *value, span text);

// ---- The syntax of most formats: pairs of tokens around reasoning and around each call ----

enum { THINK_OPEN, THINK_CLOSE, SECTION_OPEN, SECTION_CLOSE, CALL_OPEN, CALL_SPLIT, CALL_CLOSE };

#define PAIRED_SYNTAX .start = paired_start, .mark = paired_mark, .finish = paired_finish
void paired_start(reply_parser *r, const conversation *talk);
bool paired_mark(reply_parser *r, int marker);
void paired_finish(reply_parser *r);
// For a call written {"name": ..., "arguments": ...}, or an array of such.
void paired_read_json_call(reply_parser *r, span head, span body);
// What is no call after all is kept as text.
void paired_keep_as_text(reply_parser *r, span text);
