// waste serve: OpenAI's API over waste_stream. The work is in serve/.
#include "cli/commands.h"
#include "cli/core/library.h"

#if defined(WITH_libmicrohttpd) && defined(WITH_libcrypto)
#include "cli/serve/server.h"
#else
static bool serve(invocation *in) {
    return library_was_missing("libmicrohttpd (libmicrohttpd-dev), OpenSSL (libssl-dev)",
                               &in->error);
}
#endif

const command serve_command = {
    .name = "serve",
    .operands = "MODEL",
    .summary = "serve a model to OpenAI's clients",
    .details =
        "Serves /v1/chat/completions, /v1/completions, /v1/models and /health, and prints the\n"
        "base URL once it listens. Concurrent requests run as one batch. The sampling flags\n"
        "are defaults, which a request may override.",
    .flag_groups = FOR_MODEL | FOR_SERVE | FOR_SAMPLING | FOR_QUIET,
    .run = serve,
};
