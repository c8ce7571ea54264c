// waste_tokenize and waste_detokenize.
#include "core/models.h"
#include "core/sql.h"
#include "registry.h"

// Takes the option `markup` only where there is somewhere to put it.
static open_model *read_options(call *c, bool *markup) {
    json_t *options = options_parse(c, call_argument(c, 1));
    open_model *model = options ? model_from_options(c, options) : NULL;
    bool ok = model && (!markup || options_take_flag(c, options, "markup", markup)) &&
              options_refuse_rest(c, options, markup ? "model and markup" : "model alone");
    json_decref(options);
    return ok ? model : NULL;
}

static bool tokenize(call *c) {
    bool markup = false;
    open_model *model = read_options(c, &markup);
    int32_t *ids;
    size_t count;
    if (!model ||
        !waste_tokenize(model->engine, call_argument(c, 0).bytes, markup, &ids, &count, &c->error))
        return false;
    sqlite3_str *array = sqlite3_str_new(NULL);
    sqlite3_str_appendall(array, "[");
    for (size_t i = 0; i < count; i++) sqlite3_str_appendf(array, i ? ",%d" : "%d", ids[i]);
    sqlite3_str_appendall(array, "]");
    waste_free(ids);
    bool ok = sql_check(c, NULL, sqlite3_str_errcode(array)) &&
              function_answer(c, cell_string(sqlite3_str_value(array)));
    sqlite3_free(sqlite3_str_finish(array));
    return ok;
}

static bool detokenize(call *c) {
    open_model *model = read_options(c, NULL);
    buffer ids = {0};
    char *text = NULL;
    size_t size = 0;
    if (model && options_parse_ids(c, call_argument(c, 0), &ids))
        text = waste_detokenize(model->engine, (int32_t *)ids.data, ids.size / sizeof(int32_t),
                                &size, &c->error);
    bool ok = text && function_answer(c, cell_text((waste_bytes){text, size}));
    waste_free(text);
    buffer_free(&ids);
    return ok;
}

const function_spec tokenize_function = {
    .name = "waste_tokenize",
    .usage = "text [, options]",
    .least = 1,
    .most = 2,
    .run = tokenize,
    .null_gives_null = true,
    .gives_json = true,
};

const function_spec detokenize_function = {
    .name = "waste_detokenize",
    .usage = "ids [, options]",
    .least = 1,
    .most = 2,
    .run = detokenize,
    .null_gives_null = true,
};
