#include "cli/serve/server.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "cli/core/crypto.h"
#include "cli/core/interrupt.h"
#include "cli/core/model.h"
#include "cli/core/terminal.h"
#include "cli/serve/access.h"
#include "cli/serve/routes.h"

// In memory, and shared by the connections of this process.
static const char SHARED_DATABASE[] = "file:/waste?vfs=memdb";

enum { MOST_REQUESTS = 4096, SPARE_CONNECTIONS = 512 };

// Loads the weights and checks the default options, so that a fault shows before the first client.
static bool warm_up(invocation *in) {
    return database_run(&in->db,
                        "SELECT 1 FROM waste_stream('Hi', json_set(?1, '$.max_tokens', "
                        "min(ifnull(?1 ->> 'max_tokens', 1), 1)))",
                        VALUES(value_json(in->options)));
}

static bool run_until_interrupted(server *s, int listener, const char *address,
                                  waste_error *error) {
    signal(SIGPIPE, SIG_IGN);
    struct MHD_Daemon *daemon = http.MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        routes_handle, s,                                                             //
        MHD_OPTION_LISTEN_SOCKET, listener,                                           //
        MHD_OPTION_NOTIFY_COMPLETED, routes_finish, s,                                //
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)s->seating.count + SPARE_CONNECTIONS,  //
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)HTTP_IDLE_SECONDS,                   //
        MHD_OPTION_THREAD_STACK_SIZE, (size_t)8 << 20,                                //
        MHD_OPTION_END);
    if (!daemon) return fail(error, WASTE_IO, "libmicrohttpd did not start");
    printf("http://%s/v1\n", address);
    fflush(stdout);
    note("Serving %s. Ctrl-C stops.", s->model);
    waste_error expected;
    interrupt_sleep(INFINITY, &expected);
    note("\nStopping.");
    http.MHD_stop_daemon(daemon);
    return true;
}

static const char *find_key(const invocation *in) {
    const char *key = setting_text(in, "api-key");
    if (!key) key = getenv("WASTE_API_KEY");
    return key && *key ? key : NULL;
}

bool serve(invocation *in) {
    waste_error *error = &in->error;
    int64_t seats = setting_count(in, "max-requests", 64);
    if (seats < 1 || seats > MOST_REQUESTS)
        return fail(error, WASTE_INVALID, "--max-requests is from 1 to %d", MOST_REQUESTS);
    if (!http_load(error) || !crypto_load(error)) return false;
    server s = {.key = find_key(in), .defaults = in->options, .started = time(NULL)};
    char address[80];
    int listener = access_listen(setting_text(in, "host"), setting_count(in, "port", 8000), s.key,
                                 address, sizeof address, error);
    if (listener < 0) return false;
    if (!model_open_at(in, SHARED_DATABASE, SQLITE_OPEN_URI) || !model_attach(in) || !warm_up(in) ||
        !seating_start(&s.seating, SHARED_DATABASE, (size_t)seats, error))
        return close(listener), false;
    s.model = in->model;
    bool ok = run_until_interrupted(&s, listener, address, error);
    seating_end(&s.seating);
    return ok;
}
