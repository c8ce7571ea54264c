// Making a request from SQL values, and waiting for it without missing an interrupt.
#pragma once

#include "core/task.h"

// The longest that any wait goes without looking for an interrupt.
enum { WAIT_MILLISECONDS = 10 };

// Not yet submitted. `input` gives all but the images, which are BLOBs; a NULL is no image.
waste_request *request_new(call *c, const task *t, waste_input input, cells images);
// The same, submitted.
waste_request *request_start(call *c, const task *t, waste_input input, cells images);

// Gives a result that is not an error. Accepts the NULL of a request that failed to start.
const waste_result *request_wait(call *c, waste_request *request);
// For calls without a `finish` column: also fails if a limit that the caller did not set cut it.
const waste_result *request_wait_whole(call *c, waste_request *request);
// Sets `*ended` in place of a piece once there are no more.
bool request_next_piece(call *c, waste_request *request, waste_piece *piece, bool *ended);

// A result as the columns of waste_map and waste_results.
#define RESULT_COLUMNS                                                                             \
    "text, probability, reasoning, tool_calls, finish, prompt_tokens, cached_tokens, "             \
    "output_tokens, error"

enum {
    RESULT_TEXT,
    RESULT_PROBABILITY,
    RESULT_REASONING,
    RESULT_TOOL_CALLS,
    RESULT_FINISH,
    RESULT_PROMPT_TOKENS,
    RESULT_CACHED_TOKENS,
    RESULT_OUTPUT_TOKENS,
    RESULT_ERROR,
    RESULT_COLUMN_COUNT
};

void result_cells(const waste_result *result, cell row[RESULT_COLUMN_COUNT]);
