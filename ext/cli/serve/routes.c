#include "cli/serve/routes.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "cli/serve/access.h"
#include "cli/serve/completion.h"

enum { MOST_BODY_BYTES = 32 * MIB };
static const char TOO_LARGE[] = "the body is over 32 MiB";

// A request for a completion. It has its seat before its body, so seats bound the bodies too.
typedef struct {
    seat *seat;
    buffer body;
    uint64_t received;
    completion completion;
} exchange;

// ---- Descriptions ----

static json_t *describe_model(server *s) {
    return json_pack("{sssssIss}", "id", s->model, "object", "model", "created",
                     (json_int_t)s->started, "owned_by", "waste");
}

static json_t *describe_models(server *s) {
    return json_pack("{sss[o]}", "object", "list", "data", describe_model(s));
}

static json_t *describe_health(server *s) {
    return json_pack("{sssi}", "status", "ok", "requests", (int)seating_taken(&s->seating));
}

// ---- Completions ----

static enum MHD_Result begin(server *s, client *c, bool is_chat, void **state) {
    const char *length = http_header(c, "Content-Length");
    if (length && strtoull(length, NULL, 10) > MOST_BODY_BYTES)
        return http_send_error(c, MHD_HTTP_CONTENT_TOO_LARGE, TOO_LARGE);
    exchange *e = calloc(1, sizeof *e);
    if (!e) return MHD_NO;
    if (!(e->seat = seat_take(&s->seating))) {
        free(e);
        return http_send_error(c, MHD_HTTP_TOO_MANY_REQUESTS, "too many requests are in progress");
    }
    e->completion = (completion){
        .client = c, .db = &e->seat->db, .model = s->model, .question = {.is_chat = is_chat}};
    *state = e;
    return MHD_YES;
}

// No answer can be sent in the middle of a body, so one without a stated length that goes over the
// limit is read on for a while, and then cut off.
static enum MHD_Result receive(exchange *e, const char *bytes, size_t *size) {
    e->received += *size;
    if (e->received <= MOST_BODY_BYTES) buffer_append(&e->body, bytes, *size);
    *size = 0;
    return e->received <= 2 * MOST_BODY_BYTES ? MHD_YES : MHD_NO;
}

static enum MHD_Result answer(server *s, client *c, exchange *e) {
    if (e->received > MOST_BODY_BYTES)
        return http_send_error(c, MHD_HTTP_CONTENT_TOO_LARGE, TOO_LARGE);
    waste_error *error = &e->seat->error;
    bool ok = question_read(&e->completion.question, &e->body, s->defaults, error) &&
              seat_connect(&s->seating, e->seat);
    buffer_free(&e->body);
    return ok ? completion_send(&e->completion)
              : http_send_error(c, http_status_of(error), error->message);
}

void routes_finish(void *s, client *c, void **state, enum MHD_RequestTerminationCode cause) {
    (void)c, (void)cause;
    exchange *e = *state;
    if (!e) return;
    completion_free(&e->completion);
    seat_leave(&((server *)s)->seating, e->seat);
    buffer_free(&e->body);
    free(e);
    *state = NULL;
}

// ---- Routing ----

typedef struct {
    const char *path;
    json_t *(*describe)(server *s);  // for a GET; without it, a POST for a completion
    bool is_chat, is_public, ends_in_model;
} route;

static const route ROUTES[] = {
    {"/v1/chat/completions", .is_chat = true},
    {"/v1/completions", .is_chat = false},
    {"/v1/models", .describe = describe_models},
    {"/v1/models/", .describe = describe_model, .ends_in_model = true},
    {"/health", .describe = describe_health, .is_public = true},
};

static const route *find_route(const server *s, const char *url) {
    for (const route *r = ROUTES; r < ROUTES + COUNT_OF(ROUTES); r++) {
        size_t size = strlen(r->path);
        if (strncmp(url, r->path, size) == 0 &&
            strcmp(url + size, r->ends_in_model ? s->model : "") == 0)
            return r;
    }
    return NULL;
}

static enum MHD_Result admit(server *s, client *c, const char *url, const char *method,
                             void **state) {
    const route *r = find_route(s, url);
    const char *refusal = access_refusal(c, s->key);
    if (refusal) return http_send_error(c, MHD_HTTP_FORBIDDEN, refusal);
    if (!(r && r->is_public) && !access_has_key(c, s->key))
        return http_send_error(c, MHD_HTTP_UNAUTHORIZED, "the API key is missing or wrong");
    if (!r)
        return http_send_error(c, MHD_HTTP_NOT_FOUND,
                               "not found; there are /v1/chat/completions, /v1/completions, "
                               "/v1/models and /health");
    if (strcmp(method, r->describe ? "GET" : "POST") != 0)
        return http_send_error(c, MHD_HTTP_METHOD_NOT_ALLOWED,
                               r->describe ? "use GET" : "use POST");
    return r->describe ? http_send_json(c, MHD_HTTP_OK, r->describe(s))
                       : begin(s, c, r->is_chat, state);
}

// Called once for the headers, then for each part of the body, and then once more.
enum MHD_Result routes_handle(void *s, client *c, const char *url, const char *method,
                              const char *version, const char *bytes, size_t *size, void **state) {
    (void)version;
    if (!*state) return admit(s, c, url, method, state);
    return *size ? receive(*state, bytes, size) : answer(s, c, *state);
}
