#include "cli/serve/http.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "cli/core/terminal.h"

struct http_functions http;

bool http_load(waste_error *error) {
    return LIBRARY_LOAD("libmicrohttpd", 12, HTTP_FUNCTIONS, &http, error);
}

const char *http_header(client *c, const char *name) {
    return http.MHD_lookup_connection_value(c, MHD_HEADER_KIND, name);
}

bool http_has_left(client *c) {
    int socket = http.MHD_get_connection_info(c, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    char byte;
    ssize_t size = recv(socket, &byte, 1, MSG_PEEK | MSG_DONTWAIT);
    return size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR);
}

void http_keep_waiting(client *c, bool waiting) {
    http.MHD_set_connection_option(c, MHD_CONNECTION_OPTION_TIMEOUT,
                                   waiting ? 0U : (unsigned)HTTP_IDLE_SECONDS);
}

enum MHD_Result http_send(client *c, unsigned status, const char *type,
                          struct MHD_Response *response) {
    if (!response) return MHD_NO;
    http.MHD_add_response_header(response, "Content-Type", type);
    http.MHD_add_response_header(response, "Cache-Control", "no-store");
    if (status == MHD_HTTP_TOO_MANY_REQUESTS)
        http.MHD_add_response_header(response, "Retry-After", "1");
    if (status == MHD_HTTP_UNAUTHORIZED)
        http.MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
    enum MHD_Result result = http.MHD_queue_response(c, status, response);
    http.MHD_destroy_response(response);
    return result;
}

enum MHD_Result http_send_json(client *c, unsigned status, json_t *body) {
    waste_error ignored;
    char *text = json_finish(body, &ignored);
    struct MHD_Response *response =
        text ? http.MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_COPY)
             : NULL;
    free(text);
    return http_send(c, status, "application/json", response);
}

enum MHD_Result http_send_error(client *c, unsigned status, const char *message) {
    note("%u %s", status, message);
    return http_send_json(c, status, http_error_body(status, message));
}

unsigned http_status_of(const waste_error *error) {
    switch (error->status) {
    case WASTE_INVALID:
    case WASTE_BAD_INPUT:
    case WASTE_UNSUPPORTED: return MHD_HTTP_BAD_REQUEST;
    case WASTE_NO_MEMORY:
    case WASTE_CANCELLED: return MHD_HTTP_SERVICE_UNAVAILABLE;
    default: return MHD_HTTP_INTERNAL_SERVER_ERROR;
    }
}

json_t *http_error_body(unsigned status, const char *message) {
    const char *type = status >= 500 ? "server_error" : "invalid_request_error";
    if (status == MHD_HTTP_TOO_MANY_REQUESTS) type = "rate_limit_error";
    return json_pack("{s{sssssnsn}}", "error", "message", message, "type", type, "param", "code");
}
