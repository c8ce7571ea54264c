// The rows of waste_stream as a completion in OpenAI's form, whole or as server-sent events.
#pragma once

#include "cli/serve/http.h"
#include "cli/serve/question.h"

typedef struct {
    client *client;
    database *db;
    const char *model;
    question question;

    sqlite3_stmt *rows;
    char id[40];
    int64_t created;
    double started_at;
    buffer events;  // made and not yet sent, from `sent` on
    size_t sent;
    bool ended;
} completion;

// Fill in the first four fields. The completion must last until the request is over.
enum MHD_Result completion_send(completion *c);
// Cancels it if it is still running.
void completion_free(completion *c);
