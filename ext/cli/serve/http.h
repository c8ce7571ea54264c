// libmicrohttpd, and answers in JSON.
#pragma once

#include <microhttpd.h>

#include "base/json.h"
#include "cli/core/library.h"

// clang-format off
#define HTTP_FUNCTIONS(X) \
    X(MHD_add_response_header) X(MHD_create_response_from_buffer) \
    X(MHD_create_response_from_callback) X(MHD_destroy_response) X(MHD_get_connection_info) \
    X(MHD_lookup_connection_value) X(MHD_queue_response) X(MHD_set_connection_option) \
    X(MHD_start_daemon) X(MHD_stop_daemon)
// clang-format on

extern struct http_functions { HTTP_FUNCTIONS(LIBRARY_POINTER) } http;

// How long a client may neither send nor read.
enum { HTTP_IDLE_SECONDS = 60 };

typedef struct MHD_Connection client;

bool http_load(waste_error *error);
// NULL if it is absent.
const char *http_header(client *c, const char *name);
bool http_has_left(client *c);
// Stops the idle clock while the model works, or starts it again.
void http_keep_waiting(client *c, bool waiting);

// These take the response or the value, which may be NULL for want of memory.
enum MHD_Result http_send(client *c, unsigned status, const char *type,
                          struct MHD_Response *response);
enum MHD_Result http_send_json(client *c, unsigned status, json_t *body);
enum MHD_Result http_send_error(client *c, unsigned status, const char *message);

unsigned http_status_of(const waste_error *error);
// In OpenAI's form.
json_t *http_error_body(unsigned status, const char *message);
