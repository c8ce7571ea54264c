#include "cli/serve/access.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/core/crypto.h"
#include "os/file.h"

static bool is_loopback(const char *host) {
    struct in_addr four;
    struct in6_addr six;
    return (inet_pton(AF_INET, host, &four) == 1 && ntohl(four.s_addr) >> 24 == 127) ||
           (inet_pton(AF_INET6, host, &six) == 1 && IN6_IS_ADDR_LOOPBACK(&six));
}

// ---- Listening ----

static void describe(int listener, char *address, size_t capacity) {
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    char host[INET6_ADDRSTRLEN] = "", port[8] = "";
    getsockname(listener, (struct sockaddr *)&bound, &size);
    getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(address, capacity, bound.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

static int listen_at(const struct addrinfo *place, const char *address, waste_error *error) {
    int listener = socket(place->ai_family, SOCK_STREAM, 0), on = 1;
    if (listener >= 0 && setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(listener, place->ai_addr, place->ai_addrlen) == 0 && listen(listener, SOMAXCONN) == 0)
        return listener;
    error_from_system(error, "listen on", address);
    if (listener >= 0) close(listener);
    return -1;
}

int access_listen(const char *host, int64_t port, const char *key, char *address, size_t capacity,
                  waste_error *error) {
    if (!host || strcmp(host, "localhost") == 0) host = "127.0.0.1";
    char service[24];
    snprintf(service, sizeof service, "%lld", (long long)port);
    snprintf(address, capacity, "%.46s:%s", host, service);
    struct addrinfo *place = NULL, hints = {.ai_socktype = SOCK_STREAM,
                                            .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV};
    int listener = -1;
    if (port > UINT16_MAX)
        error_set(error, WASTE_INVALID, "--port is at most %d", UINT16_MAX);
    else if (getaddrinfo(host, service, &hints, &place) != 0)
        error_set(error, WASTE_INVALID, "--host must be an IP address, not \"%.60s\"", host);
    else if (!key && !is_loopback(host))
        error_set(error, WASTE_INVALID,
                  "other machines can reach %s, so set WASTE_API_KEY or --api-key", host);
    else if ((listener = listen_at(place, address, error)) >= 0)
        describe(listener, address, capacity);
    if (place) freeaddrinfo(place);
    return listener;
}

// ---- Requests ----

static bool names_this_machine(const char *header) {
    char host[INET6_ADDRSTRLEN + 1];
    bool is_bracketed = *header == '[';
    header += is_bracketed;
    snprintf(host, sizeof host, "%.*s", (int)strcspn(header, is_bracketed ? "]" : ":"), header);
    return strcasecmp(host, "localhost") == 0 || is_loopback(host);
}

// A browser sends Origin with every POST. A page that has pointed its own name at this machine
// sends none with a GET, but that name is then the Host.
const char *access_refusal(client *c, const char *key) {
    if (http_header(c, "Origin")) return "requests from web pages are refused";
    const char *host = http_header(c, "Host");
    if (!key && host && !names_this_machine(host))
        return "without an API key, the Host header must be localhost or a loopback address";
    return NULL;
}

bool access_has_key(client *c, const char *key) {
    static const char SCHEME[] = "Bearer ";
    if (!key) return true;
    const char *given = http_header(c, "Authorization");
    if (!given || strncasecmp(given, SCHEME, strlen(SCHEME)) != 0) return false;
    given += strlen(SCHEME);
    return strlen(given) == strlen(key) && crypto.CRYPTO_memcmp(given, key, strlen(key)) == 0;
}
