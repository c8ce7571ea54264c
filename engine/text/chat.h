// Conversations in a model's own format. Safe to share between threads.
#pragma once

#include "base/json.h"
#include "text/tokenizer.h"

typedef struct chat_format chat_format;

// Succeeds for a model whose format is unknown too: it still has end tokens and takes raw prompts,
// and chat_render() gives the reason.
chat_format *chat_open(const char *folder, const json_t *config, const tokenizer *t,
                       waste_error *error);
void chat_close(chat_format *chat);

typedef struct {
    int width, height;  // of the original
    int positions;
} chat_image;

typedef struct {
    const json_t *messages;                               // in OpenAI's form, not yet checked
    const json_t *tools, *tool_choice, *response_format;  // likewise, or NULL
    bool thinking;
    const char *effort;        // or NULL for the model's default
    const chat_image *images;  // one for each image part of the messages, in order
    size_t image_count;
    size_t added_messages;  // ahead of those that the user wrote, which errors count from 0
    int64_t context;        // for chat_check_size()
} conversation;

typedef struct {
    buffer ids;           // int32_t; each image is a run of `positions` placeholders
    buffer image_starts;  // size_t: where each run starts
    size_t stable;        // how many leading ids the conversation's next turn will repeat
} prompt_tokens;

// Refuses text that is far too long for a context, before it is copied or tokenized.
bool chat_check_size(size_t bytes, int64_t context, waste_error *error);

// Both fill `prompt`, which is to be freed even after a failure. A malformed message is
// WASTE_INVALID, and what the format cannot express is WASTE_UNSUPPORTED.
bool chat_render(const chat_format *chat, const conversation *talk, prompt_tokens *prompt,
                 waste_error *error);
// Plain text with no format around it but the start token that the model's tokenizer adds, if any.
// Images go where the text has <|kimi_image_placeholder|>, or else first.
bool chat_render_raw(const chat_format *chat, waste_bytes text, const chat_image *images,
                     size_t image_count, prompt_tokens *prompt, waste_error *error);
void prompt_tokens_free(prompt_tokens *prompt);

// Whether this part of a message's content stands for an image.
bool is_image_part(const json_t *part);
// Whether the format tells the model of a `response_format` by itself.
bool chat_states_response_format(const chat_format *chat);
// Every id that ends a reply.
const int32_t *chat_end_ids(const chat_format *chat, size_t *count);
bool chat_is_end(const chat_format *chat, int32_t id);
