#include "core/statement.h"

#include <string.h>

#include "base/numbers.h"

static void clear_task(statement *kept, size_t slot) {
    buffer_free(&kept->tasks[slot].recipe);
    task_close(&kept->tasks[slot].task);
}

void statement_clear(statement *kept) {
    for (size_t slot = 0; slot < STATEMENT_TASKS; slot++) clear_task(kept, slot);
    model_release(kept->model);
    *kept = (statement){0};
}

static bool add_option(call *c, json_t *options, const char *key, cell text) {
    if (json_object_get(options, key))
        return fail(&c->error, WASTE_INVALID, "option \"%s\" is set by the function itself", key);
    json_t *value = options_parse_value(c, text, key);
    if (json_is_null(value)) return fail(&c->error, WASTE_INVALID, "%s must not be null", key);
    return value && (json_object_set_new(options, key, value) == 0 || fail_memory(&c->error));
}

static bool compile(call *c, task_recipe recipe, task *compiled) {
    json_t *options = options_parse(c, recipe.options);
    bool ok = options && (!recipe.key || add_option(c, options, recipe.key, recipe.value)) &&
              task_open(c, recipe.goal, options, compiled);
    json_decref(options);
    return ok;
}

static const task *find_task(const statement *kept, const buffer *packed) {
    for (size_t slot = 0; slot < MIN(kept->tasks_made, STATEMENT_TASKS); slot++) {
        const buffer *recipe = &kept->tasks[slot].recipe;
        if (recipe->size == packed->size && memcmp(recipe->data, packed->data, packed->size) == 0)
            return &kept->tasks[slot].task;
    }
    return NULL;
}

const task *statement_task(call *c, task_recipe recipe) {
    statement *kept = c->statement;
    buffer packed = {0};
    buffer_append(&packed, &recipe.goal, sizeof recipe.goal);
    cells_pack(CELLS(recipe.options, cell_string(recipe.key), recipe.value), &packed);
    const task *found = packed.failed ? NULL : find_task(kept, &packed);
    task compiled;
    if (found || !(packed.failed ? fail_memory(&c->error) : compile(c, recipe, &compiled))) {
        buffer_free(&packed);
        return found;
    }
    size_t slot = kept->tasks_made++ % STATEMENT_TASKS;
    clear_task(kept, slot);
    kept->tasks[slot].recipe = packed;
    kept->tasks[slot].task = compiled;
    return &kept->tasks[slot].task;
}
