// A prompt as it is written: control tokens, and stretches of plain text between them.
//
// Only markup, which is a format's own, can hold a control token. Plain text that runs on is
// encoded as one, so the ids are those of the whole prompt as a string, with nothing forged.
// Failure is sticky.
#pragma once

#include "text/prompt/dialogue.h"
#include "text/python_json.h"

typedef struct {
    size_t end;     // in the script's text
    int32_t id;     // of a control token, or -1 for plain text
    int positions;  // that an image's placeholder takes, or 0
} script_segment;

typedef struct {
    const tokenizer *words;
    const chat_image *images;
    size_t image_count, images_placed;
    bool placeholders;  // text may say where images go
    buffer text;        // plain text can be appended here directly
    buffer segments;
    size_t stable;  // segments that the next turn will repeat, or SIZE_MAX for all
    bool failed;
    waste_error *error;
} script;

script script_start(const tokenizer *words, const chat_image *images, size_t image_count,
                    waste_error *error);
void script_free(script *s);

void script_markup(script *s, span markup);
void script_text(script *s, span text);
// Markup in which each '$' stands for the next span, as plain text.
#define script_say(s, ...) SCRIPT_SAY(s, __VA_ARGS__, {0})
#define SCRIPT_SAY(s, markup, ...) script_fill(s, markup, (const span[]){__VA_ARGS__})
void script_fill(script *s, const char *markup, const span *texts);
// Ends the plain text so far, so that it is encoded alone.
void script_break(script *s);
void script_json(script *s, const json_t *value, python_layout layout);

// A call's arguments as JSON: a string as it is, since the model wrote it so.
void script_arguments(script *s, const tool_call *call);
// The arguments as an object to release, or NULL if they are a string that is not JSON.
json_t *script_parse_arguments(script *s, const chat_message *m, const tool_call *call);

// Kimi's block for the next image, and text with such a block for each placeholder.
#define IMAGE_PLACEHOLDER "<|kimi_image_placeholder|>"
void script_image(script *s);
void script_text_with_images(script *s, span text);

// What follows the last control token so far may differ in the conversation's next turn.
void script_end_stable(script *s);

#define script_fail(s, ...) ((s)->failed = (s)->failed || !fail((s)->error, __VA_ARGS__))

// Completes the segments. False if anything has failed.
bool script_finish(script *s);
bool script_encode(script *s, prompt_tokens *prompt);
