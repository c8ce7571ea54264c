// waste_plan: the memory that a model needs.
#include <stdlib.h>

#include "core/models.h"
#include "registry.h"

static bool plan(call *c) {
    const char *model = call_string(c, 0, "the path or name");
    json_t *options = model ? options_parse(c, call_argument(c, 1)) : NULL;
    waste_manifest *manifest = options ? model_manifest(c, model, options) : NULL;
    char *text = manifest ? options_text(c, options) : NULL;
    bool ok = text && function_answer_string(c, waste_plan(manifest, text, &c->error));
    free(text);
    waste_manifest_free(manifest);
    json_decref(options);
    return ok;
}

const function_spec plan_function = {
    .name = "waste_plan",
    .usage = "path_or_name [, options]",
    .least = 1,
    .most = 2,
    .run = plan,
    .gives_json = true,
};
