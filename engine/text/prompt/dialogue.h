// A conversation once it is checked: what the formats write from.
#pragma once

#include "text/chat.h"
#include "text/span.h"

typedef enum { ROLE_SYSTEM, ROLE_USER, ROLE_ASSISTANT, ROLE_TOOL, ROLE_COUNT } chat_role;

typedef struct {
    span id, name;
    const json_t *arguments;  // an object, its JSON as a string, or NULL for none
    size_t number;            // from 0, through the whole conversation
} tool_call;

typedef struct {
    size_t index;   // in the request
    size_t number;  // what errors call it
    chat_role role;
    span name, reasoning;
    span text;              // all of the content's text
    const json_t *content;  // a string or an array of parts, if any
    size_t image_parts;
    const json_t *tools;  // that a system message adds, or NULL
    tool_call *calls;
    size_t call_count;
    // For a tool's result:
    span call_id, tool_name;   // the name is empty if nothing gives it
    const tool_call *answers;  // or NULL
    size_t result_number;      // from 1, since the latest assistant message
    buffer joined;             // holds `text` if it came in parts
} chat_message;

typedef enum { CHOICE_AUTO, CHOICE_NONE, CHOICE_REQUIRED } tool_choice;

typedef struct {
    chat_message *messages;  // with tools' results in the order of their calls
    size_t count;
    const json_t *tools;  // NULL rather than empty
    tool_choice choice;
    span chosen_tool;  // the one required, if any
    const json_t *response_format;
    bool thinking;
    const char *effort;
    size_t image_parts;
} dialogue;

// Free the dialogue whether or not this succeeds. It borrows from `talk`.
bool dialogue_read(dialogue *d, const conversation *talk, waste_error *error);
void dialogue_free(dialogue *d);

span role_name(chat_role role);
// The object with the name, in a tool or in a call of one.
const json_t *function_of(const json_t *tool);

// Whether there is a message `at` with this role. The one before the first is (size_t)-1.
bool dialogue_has(const dialogue *d, size_t at, chat_role role);
// Where the messages start that follow the last assistant message with no calls.
size_t dialogue_after_last_answer(const dialogue *d);

// For formats that name the tool in its result.
#define NAMELESS_RESULT "messages[%zu]: a tool's result needs a call before it, or a name"
