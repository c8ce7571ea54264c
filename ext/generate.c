// waste_generate, and the functions that are one request with an option or a goal set for it.
#include "core/request.h"
#include "core/statement.h"
#include "registry.h"

typedef cell result_reader(const waste_result *result);

// The options are the argument at `options_at`, and any images follow them.
static bool ask(call *c, task_recipe recipe, waste_input input, int options_at,
                result_reader *read) {
    recipe.options = call_argument(c, options_at);
    const task *t = statement_task(c, recipe);
    if (!t) return false;
    waste_request *request = request_start(c, t, input, call_arguments_from(c, options_at + 1));
    const waste_result *result = request_wait_whole(c, request);
    bool ok = result && function_answer(c, read(result));
    waste_request_free(request);
    return ok;
}

static waste_input prompt(const call *c) {
    return (waste_input){.text = call_argument(c, 0).bytes};
}

static cell read_text(const waste_result *result) {
    return cell_text(result->text);
}

static cell read_first_label(const waste_result *result) {
    return cell_real(result->label_probabilities[0]);
}

static cell read_perplexity(const waste_result *result) {
    return cell_real(result->perplexity);
}

static cell read_logits(const waste_result *result) {
    return cell_blob(result->logits, result->logit_count * sizeof *result->logits);
}

static bool generate(call *c) {
    return ask(c, (task_recipe){.goal = WASTE_GENERATE}, prompt(c), 1, read_text);
}

static bool classify(call *c) {
    task_recipe recipe = {WASTE_GENERATE, .key = "labels", .value = call_argument(c, 1)};
    return ask(c, recipe, prompt(c), 2, read_text);
}

static bool extract(call *c) {
    task_recipe recipe = {WASTE_GENERATE, .key = "schema", .value = call_argument(c, 1)};
    return ask(c, recipe, prompt(c), 2, read_text);
}

static bool score(call *c) {
    task_recipe recipe = {WASTE_GENERATE, .key = "labels",
                          .value = cell_string("[\"yes\",\"no\"]")};
    return ask(c, recipe, prompt(c), 1, read_first_label);
}

static bool perplexity(call *c) {
    return ask(c, (task_recipe){.goal = WASTE_PERPLEXITY}, prompt(c), 1, read_perplexity);
}

static bool logits(call *c) {
    buffer ids = {0};
    bool ok = options_parse_ids(c, call_argument(c, 0), &ids);
    waste_input input = {.ids = (int32_t *)ids.data, .id_count = ids.size / sizeof(int32_t)};
    ok = ok && ask(c, (task_recipe){.goal = WASTE_LOGITS}, input, 1, read_logits);
    buffer_free(&ids);
    return ok;
}

const function_spec generate_function = {
    .name = "waste_generate",
    .usage = "prompt [, options [, image, ...]]",
    .least = 1,
    .most = ANY_NUMBER,
    .run = generate,
    .null_gives_null = true,
};

const function_spec classify_function = {
    .name = "waste_classify",
    .usage = "text, labels [, options [, image, ...]]",
    .least = 2,
    .most = ANY_NUMBER,
    .run = classify,
    .null_gives_null = true,
};

const function_spec extract_function = {
    .name = "waste_extract",
    .usage = "text, schema [, options [, image, ...]]",
    .least = 2,
    .most = ANY_NUMBER,
    .run = extract,
    .null_gives_null = true,
    .gives_json = true,
};

const function_spec score_function = {
    .name = "waste_score",
    .usage = "question [, options [, image, ...]]",
    .least = 1,
    .most = ANY_NUMBER,
    .run = score,
    .null_gives_null = true,
};

const function_spec perplexity_function = {
    .name = "waste_perplexity",
    .usage = "text [, options]",
    .least = 1,
    .most = 2,
    .run = perplexity,
    .null_gives_null = true,
};

const function_spec logits_function = {
    .name = "waste_logits",
    .usage = "ids [, options]",
    .least = 1,
    .most = 2,
    .run = logits,
    .null_gives_null = true,
};
