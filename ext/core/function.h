// Scalar functions: each file describes its own, and this does what they all have in common.
#pragma once

#include <limits.h>

#include "core/call.h"

enum { ANY_NUMBER = INT_MAX };

typedef struct {
    const char *name;
    const char *usage;  // its arguments, for the message when their number is wrong
    int least, most;
    bool (*run)(call *c);  // gives its answer with function_answer()
    bool null_gives_null;  // when the first argument is NULL, it does not run
    bool gives_json;       // so that SQLite's JSON functions nest the answer rather than quote it
} function_spec;

int function_register(connection *owner, const function_spec *spec);

// Copies the value, and returns true.
bool function_answer(call *c, cell value);
// Answers with text from malloc() and frees it. NULL passes on the failure of whatever made it.
bool function_answer_string(call *c, char *text);
