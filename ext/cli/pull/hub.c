#include "cli/pull/hub.h"

#define CURL_DISABLE_TYPECHECK  // its macros cannot follow a struct's name
#include <curl/curl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "cli/core/interrupt.h"
#include "cli/core/library.h"
#include "cli/core/terminal.h"

// clang-format off
#define CURL_FUNCTIONS(X) \
    X(curl_easy_cleanup) X(curl_easy_escape) X(curl_easy_getinfo) X(curl_easy_header) \
    X(curl_easy_init) X(curl_easy_perform) X(curl_easy_setopt) X(curl_easy_strerror) X(curl_free)
// clang-format on
static struct { CURL_FUNCTIONS(LIBRARY_POINTER) } curl;

enum { STALL_SECONDS = 30, MOST_REDIRECTS = 10, MOST_JSON_BYTES = 256 * MIB, FIRST_RETRIES = 2 };
static const double FIRST_PAUSE = 0.25, LONGEST_PAUSE = 60, LONGEST_PAUSE_ASKED = 600;

struct hub {
    CURL *handle;
    buffer endpoint;
    bool has_token, has_answered;
    int retries;
    char detail[CURL_ERROR_SIZE];
};

typedef enum { GOING, DONE, TRY_AGAIN, GIVE_UP } outcome;

// One try.
typedef struct {
    hub *hub;
    sink *body;
    waste_error *error;
    bool started;
    outcome outcome;
} transfer;

#define SET(option, value) curl.curl_easy_setopt(h->handle, CURLOPT_##option, value)

// ---- One try ----

static const char *header(hub *h, const char *name) {
    struct curl_header *found;
    return curl.curl_easy_header(h->handle, name, 0, CURLH_HEADER, -1, &found) ? "" : found->value;
}

static long response_status(hub *h) {
    long status = 0;
    curl.curl_easy_getinfo(h->handle, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static outcome start_over(transfer *t, const char *cause) {
    error_set(t->error, WASTE_IO, "%s", cause);
    return t->body->empty(t->body, t->error) ? TRY_AGAIN : GIVE_UP;
}

static outcome judge_headers(transfer *t) {
    long status = response_status(t->hub);
    t->started = t->hub->has_answered = true;
    if (status == 200) return !t->body->size || t->body->empty(t->body, t->error) ? GOING : GIVE_UP;
    if (status == 206 || status == 416) {
        char wanted[40];
        snprintf(wanted, sizeof wanted, "bytes %lld-", (long long)t->body->size);
        bool fits = strncmp(header(t->hub, "Content-Range"), wanted, strlen(wanted)) == 0;
        return fits ? GOING : start_over(t, "the server did not send the part asked for");
    }
    const char *advice = "";
    if (status == 404) advice = ": check the name and the revision";
    if (status == 401 || status == 403)
        advice = t->hub->has_token ? ": check the name, and that HF_TOKEN has access to it"
                                   : ": check the name, or set HF_TOKEN if it is gated or private";
    error_set(t->error, WASTE_IO, "HTTP status %ld%s", status, advice);
    return status == 408 || status == 429 || status >= 500 ? TRY_AGAIN : GIVE_UP;
}

static size_t receive(char *bytes, size_t one, size_t size, void *context) {
    (void)one;
    transfer *t = context;
    sink *body = t->body;
    if (!t->started) t->outcome = judge_headers(t);
    if (t->outcome == GOING && body->expected >= 0 && (int64_t)size > body->expected - body->size)
        t->outcome = start_over(t, "the server sent more bytes than it listed");
    if (t->outcome == GOING && !body->append(body, bytes, size, t->error)) t->outcome = GIVE_UP;
    return t->outcome == GOING ? size : 0;
}

static int poll_interrupt(void *unused, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d) {
    (void)unused, (void)a, (void)b, (void)c, (void)d;
    return interrupt_seen();
}

static bool is_permanent(CURLcode code) {
    return code == CURLE_UNSUPPORTED_PROTOCOL || code == CURLE_URL_MALFORMAT ||
           code == CURLE_TOO_MANY_REDIRECTS || code == CURLE_PEER_FAILED_VERIFICATION ||
           code == CURLE_SSL_CACERT_BADFILE;
}

static outcome try_once(hub *h, sink *body, waste_error *error) {
    transfer t = {h, body, error, .outcome = GOING};
    char range[32];
    snprintf(range, sizeof range, "%lld-", (long long)body->size);
    SET(RANGE, body->size ? range : NULL);
    SET(WRITEDATA, &t);
    CURLcode code = curl.curl_easy_perform(h->handle);
    if (!interrupt_check(error)) return GIVE_UP;
    if (code == CURLE_OK && !t.started) t.outcome = judge_headers(&t);
    if (t.outcome != GOING) return t.outcome;
    if (body->size == body->expected || (code == CURLE_OK && body->expected < 0)) return DONE;
    if (code == CURLE_OK)
        error_set(error, WASTE_IO, "the server sent %lld bytes of the %lld that it listed",
                  (long long)body->size, (long long)body->expected);
    else
        error_set(error, WASTE_IO, "%s", *h->detail ? h->detail : curl.curl_easy_strerror(code));
    return is_permanent(code) ? GIVE_UP : TRY_AGAIN;
}

// ---- Trying again ----

// Jitter keeps the clients that failed together from coming back together.
static double pause_after(hub *h, int failures) {
    uint16_t noise;
    sqlite3_randomness(sizeof noise, &noise);
    curl_off_t asked = 0;
    curl.curl_easy_getinfo(h->handle, CURLINFO_RETRY_AFTER, &asked);
    return fmin(fmax((double)asked, 0), LONGEST_PAUSE_ASKED) +
           fmin(ldexp(FIRST_PAUSE, failures), LONGEST_PAUSE) * (0.5 + noise / 131072.0);
}

static bool aim(hub *h, const buffer *path, waste_error *error) {
    buffer url = {0};
    if (!path->failed) buffer_format(&url, "%s%s", h->endpoint.data, path->data);
    bool ok = url.data && SET(URL, url.data) == CURLE_OK;
    buffer_free(&url);
    return ok || fail_memory(error);
}

bool hub_get(hub *h, const buffer *path, sink *body, waste_error *error) {
    if (!aim(h, path, error)) return false;
    int64_t furthest = body->size;
    for (int failures = 0;; failures++) {
        waste_error cause = {0};
        if (body->expected < 0 && !body->empty(body, error)) return false;  // it may have changed
        outcome result = try_once(h, body, &cause);
        if (result == DONE) return true;
        if (body->expected >= 0 && body->size > furthest) furthest = body->size, failures = 0;
        // Being offline is worth hearing of soon.
        int retries = h->has_answered ? h->retries : MIN(h->retries, FIRST_RETRIES);
        if (result == GIVE_UP || failures >= retries) return *error = cause, false;
        double pause = pause_after(h, failures);
        note("%s; trying again in %s", cause.message, time_label(pause).text);
        if (!interrupt_sleep(pause, error)) return false;
    }
}

// ---- JSON ----

typedef struct {
    sink base;
    buffer text;
} memory_sink;

static bool append_to_memory(sink *self, const void *bytes, size_t size, waste_error *error) {
    buffer *text = &((memory_sink *)self)->text;
    if ((self->size += (int64_t)size) > MOST_JSON_BYTES)
        return fail(error, WASTE_IO, "the server sent over 256 MiB of JSON");
    buffer_append(text, bytes, size);
    return !text->failed || fail_memory(error);
}

static bool empty_memory(sink *self, waste_error *error) {
    (void)error;
    buffer_truncate(&((memory_sink *)self)->text, 0);
    self->size = 0;
    return true;
}

json_t *hub_get_json(hub *h, const buffer *path, waste_error *error) {
    memory_sink body = {.base = {0, -1, append_to_memory, empty_memory}};
    json_t *parsed =
        hub_get(h, path, &body.base, error)
            ? json_parse(body.text.size ? body.text.data : "", body.text.size, WASTE_IO, error)
            : NULL;
    buffer_free(&body.text);
    return parsed;
}

// Only the query is taken, so that a link cannot lead the token to another host.
bool hub_next_page(hub *h, buffer *path) {
    const char *link = header(h, "Link"), *end = strstr(link, ">; rel=\"next\""), *query = NULL;
    for (const char *at = end; at && at > link && *at != '<'; at--)
        if (*at == '?') query = at;
    if (query) buffer_append(path, query, (size_t)(end - query));
    return query != NULL;
}

void hub_append_escaped(buffer *path, const char *text) {
    char *escaped = curl.curl_easy_escape(NULL, text, 0);
    path->failed |= !escaped;
    if (escaped) buffer_append_text(path, escaped);
    curl.curl_free(escaped);
}

// ---- Setting up ----

static const char *variable(const char *name) {
    const char *text = getenv(name);
    return text && *text ? text : NULL;
}

// libcurl withholds the token when a redirect changes the scheme, the host or the port.
static bool set_token(hub *h, const char *token, waste_error *error) {
    for (const char *at = token; *at; at++)
        if (*at <= ' ' || *at > '~')
            return fail(error, WASTE_INVALID,
                        "HF_TOKEN has a space or a character that no token has");
    h->has_token = true;
    SET(HTTPAUTH, CURLAUTH_BEARER);
    return SET(XOAUTH2_BEARER, token) == CURLE_OK || fail_memory(error);
}

static bool configure(hub *h, waste_error *error) {
    const char *endpoint = variable("HF_ENDPOINT"), *token = variable("HF_TOKEN");
    if (!endpoint) endpoint = "https://huggingface.co";
    size_t size = strlen(endpoint);
    while (size && endpoint[size - 1] == '/') size--;
    buffer_append(&h->endpoint, endpoint, size);
    if (!h->handle || h->endpoint.failed) return fail_memory(error);
    bool is_plain = strncmp(endpoint, "http://", strlen("http://")) == 0;
    if (!is_plain && strncmp(endpoint, "https://", strlen("https://")) != 0)
        return fail(error, WASTE_INVALID, "HF_ENDPOINT must start with https:// or http://");

    SET(PROTOCOLS_STR, is_plain ? "http,https" : "https");
    SET(FOLLOWLOCATION, 1L);
    SET(MAXREDIRS, (long)MOST_REDIRECTS);
    SET(USERAGENT, "waste/" WASTE_VERSION);
    SET(CONNECTTIMEOUT, (long)STALL_SECONDS);
    SET(LOW_SPEED_LIMIT, 1L);
    SET(LOW_SPEED_TIME, (long)STALL_SECONDS);
    SET(BUFFERSIZE, (long)(512 * KIB));
    SET(ERRORBUFFER, h->detail);
    SET(WRITEFUNCTION, receive);
    SET(XFERINFOFUNCTION, poll_interrupt);
    SET(NOPROGRESS, 0L);
    if (variable("SSL_CERT_FILE")) SET(CAINFO, variable("SSL_CERT_FILE"));
    return !token || set_token(h, token, error);
}

hub *hub_open(int retries, waste_error *error) {
    if (!LIBRARY_LOAD("libcurl", 4, CURL_FUNCTIONS, &curl, error)) return NULL;
    hub *h = malloc(sizeof *h);
    if (!h) return (void)fail_memory(error), NULL;
    *h = (hub){.handle = curl.curl_easy_init(), .retries = retries};
    if (configure(h, error)) return h;
    hub_close(h);
    return NULL;
}

void hub_close(hub *h) {
    if (!h) return;
    curl.curl_easy_cleanup(h->handle);
    buffer_free(&h->endpoint);
    free(h);
}
