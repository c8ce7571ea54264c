// A task's "options", run for a "goal" on a "text" and a number of "images", and the "settings" of
// a model and of the process.
#include "../fuzz.h"

enum { MOST_TOKENS = 6 };

typedef struct {
    const json_t *folder;
    waste_manifest *manifest;
    waste_model *model;
} opened_model;

static const opened_model *model_of(const json_t *input) {
    static opened_model opened[64];
    const json_t *folder = folder_original(input);
    if (!folder) return NULL;
    size_t i = 0;
    while (opened[i].folder && opened[i].folder != folder) REQUIRE(++i < COUNT_OF(opened));
    opened_model *m = &opened[i];
    if (m->folder) return m;
    m->folder = folder;
    REQUIRE(m->manifest = waste_manifest_read(shelf_folder(input), &failure));
    REQUIRE(m->model = waste_model_open(m->manifest, "{\"context\": 2048}", &failure));
    return m;
}

// Random weights seldom end a reply.
static buffer with_short_reply(json_t *options) {
    const json_t *limit = json_object_get(options, "max_tokens");
    if (!limit || json_is_null(limit) || json_number_value(limit) > MOST_TOKENS)
        json_object_set_new(options, "max_tokens", json_integer(MOST_TOKENS));
    return text_of(options);
}

static bool run_options(const json_t *input) {
    const opened_model *m = model_of(input);
    if (!m) return false;
    buffer settings = text_of(json_object_get(input, "settings"));
    char *plan = settings.size ? waste_plan(m->manifest, settings.data, &failure) : NULL;
    if (settings.size) succeeded(plan);
    waste_free(plan);
    buffer_free(&settings);

    if (!json_is_object(json_object_get(input, "options"))) return false;
    buffer options = with_short_reply(json_object_get(input, "options"));
    uint64_t goal = (uint64_t)json_integer_value(json_object_get(input, "goal"));
    bool used = use_request(m->model, (waste_goal)(goal % (WASTE_PERPLEXITY + 1)), options.data,
                            span_member(input, "text"),
                            (size_t)json_integer_value(json_object_get(input, "images")));
    buffer_free(&options);
    return used;
}

const fuzz_target options_target = {.name = "options", .run = run_options};
