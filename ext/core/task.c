#include "core/task.h"

#include <stdlib.h>

#include "base/hash.h"

// A sum, since the order of the options does not matter. That within a schema does.
static bool add_digest(call *c, json_t *options, uint64_t *digest) {
    buffer text = {0};
    const char *key;
    json_t *value;
    json_object_foreach(options, key, value) {
        buffer_truncate(&text, 0);
        buffer_format(&text, "%s:", key);
        json_append(&text, value, JSON_COMPACT);
        *digest += hash_bytes(0, text.data, text.size);
    }
    bool ok = !text.failed;
    buffer_free(&text);
    return ok || fail_memory(&c->error);
}

bool task_open(call *c, waste_goal goal, json_t *options, task *result) {
    *result = (task){0};
    open_model *model = model_from_options(c, options);
    if (!model || !options_take_count(c, options, "batch", &result->batch)) return false;
    result->digest = model->digest;
    char *text = add_digest(c, options, &result->digest) ? options_text(c, options) : NULL;
    if (text) result->engine = waste_task_new(model->engine, goal, text, &c->error);
    free(text);
    if (result->engine) result->model = model_retain(model);
    return result->engine != NULL;
}

bool task_open_text(call *c, cell options, task *result) {
    json_t *parsed = options_parse(c, options);
    bool ok = parsed && task_open(c, WASTE_GENERATE, parsed, result);
    json_decref(parsed);
    return ok;
}

void task_close(task *t) {
    waste_task_free(t->engine);
    model_release(t->model);
    *t = (task){0};
}
