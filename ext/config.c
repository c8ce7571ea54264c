// waste_config and waste_version: the process, rather than any model.
#include <stdlib.h>

#include "core/options.h"
#include "registry.h"

static bool config(call *c) {
    json_t *options = options_parse(c, call_argument(c, 0));
    char *text = options ? json_finish(options, &c->error) : NULL;
    bool ok = text && function_answer_string(c, waste_configure(text, &c->error));
    free(text);
    return ok;
}

static bool version(call *c) {
    return function_answer(c, cell_string(WASTE_VERSION));
}

const function_spec config_function = {
    .name = "waste_config",
    .usage = "[options]",
    .least = 0,
    .most = 1,
    .run = config,
    .gives_json = true,
};

const function_spec version_function = {
    .name = "waste_version",
    .usage = "",
    .least = 0,
    .most = 0,
    .run = version,
};
