// waste_save_hot_experts.
#include "core/hot_experts.h"
#include "core/schema.h"
#include "registry.h"

static bool save(call *c, void *model) {
    size_t count;
    return hot_experts_save(c, model, &count) && function_answer(c, cell_integer((int64_t)count));
}

static bool save_hot_experts(call *c) {
    const char *name = c->arguments.count ? call_string(c, 0, "the name") : NULL;
    open_model *model = name || !c->arguments.count ? model_find(c, name) : NULL;
    return model && schema_write(c, save, model);
}

const function_spec save_hot_experts_function = {
    .name = "waste_save_hot_experts",
    .usage = "[name]",
    .least = 0,
    .most = 1,
    .run = save_hot_experts,
};
