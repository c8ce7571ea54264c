// The engine trusts what its readers accept, so whatever they accept is run.
#include "fuzz.h"

enum { MOST_IMAGES = 3, MOST_RUN_TOKENS = 128 };

// A long prompt is only rendered: running it would take the time of a hundred inputs.
static bool finish(waste_request *request) {
    size_t tokens;
    waste_request_keys(request, &tokens);
    const waste_result *result = tokens <= MOST_RUN_TOKENS ? waste_wait(request, -1) : NULL;
    bool ok = !result || result->finish != WASTE_FINISH_ERROR;
    if (!ok) failure = result->error;
    waste_request_free(request);
    return ok;
}

static bool use_input(waste_model *model, waste_goal goal, const char *options,
                      const waste_input *input) {
    waste_task *task = waste_task_new(model, goal, options, &failure);
    waste_request *request = task ? waste_request_new(task, input, &failure) : NULL;
    waste_task_free(task);
    return succeeded(request && finish(request));
}

bool use_request(waste_model *model, waste_goal goal, const char *options, span text,
                 size_t images) {
    static buffer picture;
    if (!picture.size) REQUIRE(read_file(seeds_path(".", "picture.png"), &picture));
    waste_bytes pictures[MOST_IMAGES];
    for (size_t i = 0; i < MOST_IMAGES; i++)
        pictures[i] = (waste_bytes){picture.data, picture.size};
    const waste_input input = {.text = {text.data, text.size},
                               .images = pictures,
                               .image_count = MIN(images, MOST_IMAGES)};
    return use_input(model, goal, options, &input);
}

// Two tokens, so that the second attends to the first. Only then is the tokenizer needed.
static bool use_model(waste_model *model, const json_t *input) {
    static const int32_t ids[] = {0, 1};
    const char *options = "{\"raw\": true, \"max_tokens\": 2, \"image_tokens\": 2}";
    size_t images = (size_t)json_integer_value(json_object_get(input, "images"));
    span text = span_member(input, "text");
    return use_input(model, WASTE_LOGITS, NULL, &(waste_input){.ids = ids, .id_count = 2}) &&
           (!text.size || use_request(model, WASTE_GENERATE, options, text, images));
}

bool use_folder(const char *folder, const json_t *input) {
    waste_manifest *manifest = folder ? waste_manifest_read(folder, &failure) : NULL;
    if (!folder || !succeeded(manifest)) return false;
    buffer options = text_of(json_object_get(input, "options"));
    char *plan = waste_plan(manifest, options.data, &failure);
    waste_model *model = plan ? waste_model_open(manifest, options.data, &failure) : NULL;
    bool used = succeeded(model) && use_model(model, input);
    waste_model_close(model);
    waste_free(plan);
    buffer_free(&options);
    waste_manifest_free(manifest);
    return used;
}
