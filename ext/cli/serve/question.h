// A request in OpenAI's form, as the arguments of waste_stream.
#pragma once

#include "cli/core/input.h"

// Start from {.is_chat = ...}.
typedef struct {
    bool is_chat;
    prompt prompt;
    json_t *options;
    bool streams, wants_usage, wants_one_call;
} question;

bool question_read(question *q, const buffer *body, json_t *defaults, waste_error *error);
// After the model has refused it: replaces the reasoning effort with the next best, if there is
// one.
bool question_try_other_effort(question *q);
void question_free(question *q);
