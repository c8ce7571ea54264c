// Requests to Hugging Face or a mirror, repeated for as long as that may help.
#pragma once

#include "base/buffer.h"
#include "base/json.h"

typedef struct hub hub;

// Reads HF_ENDPOINT and HF_TOKEN.
hub *hub_open(int retries, waste_error *error);
void hub_close(hub *h);

// Where a body goes. A later try asks only for what follows the bytes that it has.
typedef struct sink {
    int64_t size;      // so far
    int64_t expected;  // in all, or -1
    bool (*append)(struct sink *self, const void *bytes, size_t size, waste_error *error);
    bool (*empty)(struct sink *self, waste_error *error);
} sink;

// `path` follows the endpoint, and starts with a slash.
bool hub_get(hub *h, const buffer *path, sink *body, waste_error *error);
json_t *hub_get_json(hub *h, const buffer *path, waste_error *error);
// Appends the query, from its "?", of the page after the one just fetched. False if there is none.
bool hub_next_page(hub *h, buffer *path);
void hub_append_escaped(buffer *path, const char *text);
