// Where the server listens, and whom it answers.
#pragma once

#include "cli/serve/http.h"

// A socket that listens, or -1. Without a key, only on loopback. Writes "host:port" to `address`.
int access_listen(const char *host, int64_t port, const char *key, char *address, size_t capacity,
                  waste_error *error);

// Why a request must be taken for a web page's, or NULL.
const char *access_refusal(client *c, const char *key);
bool access_has_key(client *c, const char *key);
