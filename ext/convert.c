// waste_convert: writes a container from a safetensors folder.
#include <stdlib.h>

#include "core/models.h"
#include "progress.h"
#include "registry.h"

enum { SOURCE, TARGET, OPTIONS };

static bool convert(call *c) {
    const char *source = call_string(c, SOURCE, "the source");
    const char *target = source ? call_string(c, TARGET, "the target") : NULL;
    json_t *options = target ? options_parse(c, call_argument(c, OPTIONS)) : NULL;
    char *text = options ? options_text(c, options) : NULL;
    waste_manifest *manifest = text ? model_manifest(c, source, NULL) : NULL;
    char *summary = NULL;
    if (manifest) {
        operation op;
        waste_observer observer = operation_begin(&op, c, "convert", target);
        summary = waste_convert(manifest, target, text, observer, &c->error);
        operation_end(&op);
    }
    waste_manifest_free(manifest);
    free(text);
    json_decref(options);
    return function_answer_string(c, summary);
}

const function_spec convert_function = {
    .name = "waste_convert",
    .usage = "source, target [, options]",
    .least = 2,
    .most = 3,
    .run = convert,
    .gives_json = true,
};
