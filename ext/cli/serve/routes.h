// What happens to each request. These are libmicrohttpd's callbacks, on a thread per client.
#pragma once

#include "cli/serve/http.h"
#include "cli/serve/seats.h"

typedef struct {
    const char *model;
    const char *key;   // or NULL
    json_t *defaults;  // options, which no thread changes
    int64_t started;
    seating seating;
} server;

enum MHD_Result routes_handle(void *s, client *c, const char *url, const char *method,
                              const char *version, const char *bytes, size_t *size, void **state);
void routes_finish(void *s, client *c, void **state, enum MHD_RequestTerminationCode cause);
