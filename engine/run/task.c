#include "run/task.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "run/prompt.h"

enum { MOST_LABELS = 10000, DEFAULT_IMAGE_TOKENS = 256 };

static bool is_string(const json_t *value) {
    return json_is_string(value);
}

static bool is_object(const json_t *value) {
    return json_is_object(value);
}

static bool is_objects(const json_t *value) {
    return is_array_of(value, is_object);
}

static bool is_word(const json_t *value) {
    return json_string_length(value) > 0;
}

static bool is_stop(const json_t *value) {
    return is_word(value) || is_array_of(value, is_word);
}

static bool is_label(const json_t *value) {
    return is_word(value) || json_is_number(value) || json_is_boolean(value);
}

static bool is_labels(const json_t *value) {
    size_t count = json_array_size(value);
    return count >= 1 && count <= MOST_LABELS && is_array_of(value, is_label);
}

static bool is_schema(const json_t *value) {
    return json_is_object(value) || json_is_boolean(value);
}

static bool is_response_format(const json_t *value) {
    const json_t *type = json_object_get(value, "type");
    const json_t *schema = json_object_get(json_object_get(value, "json_schema"), "schema");
    return is_text(type, "text") || is_text(type, "json_object") ||
           (is_text(type, "json_schema") && is_schema(schema));
}

static bool is_thinking(const json_t *value) {
    return json_is_boolean(value) || is_word(value) ||
           (json_is_integer(value) && (uint64_t)json_integer_value(value) <= 1);
}

static bool is_tool_choice(const json_t *value) {
    return is_text(value, "auto") || is_text(value, "none") || is_text(value, "required") ||
           json_is_object(value);
}

#define AT(field) offsetof(task_options, field)

static const option TASK_OPTIONS[] = {
    {"system", OPTION_JSON, AT(system), "a string", .check = is_string},
    {"messages", OPTION_JSON, AT(messages), "an array of objects", .check = is_objects},
    {"raw", OPTION_BOOLEAN, AT(raw), .accepts = "true or false"},
    {"max_tokens", OPTION_INTEGER, AT(max_tokens), "an integer from 1 to 2147483647", .least = 1,
     .most = INT32_MAX},
    {"temperature", OPTION_REAL, AT(temperature), "a number from 0 to 100", .most = 100},
    {"top_p", OPTION_REAL, AT(filters.top_p), "a number from 0 to 1", .most = 1},
    {"top_k", OPTION_INTEGER, AT(filters.top_k), "an integer from 0 (no limit) to 2147483647",
     .most = INT32_MAX},
    {"min_p", OPTION_REAL, AT(filters.min_p), "a number from 0 to 1", .most = 1},
    {"seed", OPTION_INTEGER, AT(seed), "a 64-bit integer", .least = -0x1p63, .most = 0x1p63},
    {"stop", OPTION_JSON, AT(stop), "a string or an array of strings, none empty",
     .check = is_stop},
    {"labels", OPTION_JSON, AT(labels), "an array of 1 to 10000 strings, none empty",
     .check = is_labels},
    {"schema", OPTION_JSON, AT(schema), "a JSON Schema object", .check = is_schema},
    {"response_format", OPTION_JSON, AT(response_format),
     "an object whose \"type\" is \"text\", \"json_object\", or \"json_schema\" with a schema in "
     "json_schema.schema",
     .check = is_response_format},
    {"thinking", OPTION_JSON, AT(thinking), "true, false or an effort such as \"high\"",
     .check = is_thinking},
    {"tools", OPTION_JSON, AT(tools), "an array of objects", .check = is_objects},
    {"tool_choice", OPTION_JSON, AT(tool_choice),
     "\"auto\", \"none\", \"required\" or an object that names a function",
     .check = is_tool_choice},
    {"image_tokens", OPTION_INTEGER, AT(image_tokens), "an integer from 1 to 16384", .least = 1,
     .most = 16384},
    {0},
};

static bool wants_thinking(const json_t *value) {
    if (json_is_string(value)) return !is_text(value, "none") && !is_text(value, "off");
    return json_is_true(value) || json_integer_value(value) == 1;
}

static bool wants_json(const task_options *o) {
    return o->response_format && !is_text(json_object_get(o->response_format, "type"), "text");
}

// Each would have to be dropped for the other to hold, so neither is.
static bool check_pairs(const task_options *o, waste_goal goal, waste_error *error) {
    const char *constraint = o->labels       ? "labels"
                             : o->schema     ? "schema"
                             : wants_json(o) ? "response_format"
                                             : NULL;
    const char *raw = o->raw ? "raw" : goal == WASTE_PERPLEXITY ? "perplexity" : NULL;
    bool has_tools = json_array_size(o->tools) > 0;
    const struct {
        const char *first, *second;
        bool clash;
    } pairs[] = {
        {constraint, "schema", o->labels && o->schema},
        {constraint, "response_format", (o->labels || o->schema) && wants_json(o)},
        {constraint, "stop", is_word(o->stop) || json_array_size(o->stop)},
        {constraint, "tools", has_tools && !is_text(o->tool_choice, "none")},
        {raw, "system", o->system},
        {raw, "messages", json_array_size(o->messages)},
        {raw, "tools", has_tools},
        {raw, "thinking", wants_thinking(o->thinking)},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (pairs[i].first && pairs[i].clash)
            return fail(error, WASTE_INVALID, "\"%s\" cannot be combined with \"%s\"",
                        pairs[i].first, pairs[i].second);
    return true;
}

static bool read_options(waste_task *task, const char *text, waste_error *error) {
    task_options *o = &task->options;
    *o = (task_options){.filters.top_p = 1, .image_tokens = DEFAULT_IMAGE_TOKENS};
    task->source = options_read(text, &(option_group){TASK_OPTIONS, o}, 1, error);
    if (!task->source || !check_pairs(o, task->goal, error)) return false;
    o->raw |= task->goal == WASTE_PERPLEXITY;
    if (o->temperature < 1e-6) o->temperature = 0;  // dividing by less would overflow
    task->has_seed = json_is_number(json_object_get(task->source, "seed"));
    task->stops = json_is_string(o->stop) ? json_pack("[O]", o->stop) : json_incref(o->stop);
    bool thinking = wants_thinking(o->thinking);
    task->talk = (conversation){.tools = o->tools,
                                .tool_choice = o->tool_choice,
                                .thinking = thinking,
                                .effort = thinking ? json_string_value(o->thinking) : NULL};
    return task->stops || !o->stop || fail_memory(error);
}

static bool compile_schema(waste_task *task, waste_error *error) {
    const task_options *o = &task->options;
    const lexicon *words = model_lexicon(task->model, error);
    if (!words) return false;
    task->response_format = o->schema ? json_pack("{ss s{sO}}", "type", "json_schema",
                                                  "json_schema", "schema", o->schema)
                                      : json_incref(o->response_format);
    json_t *schema = json_incref(task_schema(task));
    if (!schema) schema = json_pack("{ss}", "type", "object");
    if (task->response_format && schema)
        task->grammar = grammar_new(schema, words, error);
    else
        (void)fail_memory(error);
    json_decref(schema);
    return task->grammar;
}

static bool compile_constraint(waste_task *task, waste_error *error) {
    const task_options *o = &task->options;
    waste_model *model = task->model;
    if (!o->labels && !o->schema && !wants_json(o)) return true;
    if (!model_open_text(model, error)) return false;
    if (!o->labels) return compile_schema(task, error);
    task->labels = labels_new(o->labels, model->tokenizer, model->chat, error);
    return task->labels;
}

json_t *task_schema(const waste_task *task) {
    if (!is_text(json_object_get(task->response_format, "type"), "json_schema")) return NULL;
    return json_object_get(json_object_get(task->response_format, "json_schema"), "schema");
}

void task_collect(waste_task *task) {
    if (task->users || task->jobs) return;
    grammar_free(task->grammar);
    labels_free(task->labels);
    json_decref(task->stops);
    json_decref(task->response_format);
    json_decref(task->history);
    json_decref(task->source);
    free(task);
}

waste_task *waste_task_new(waste_model *model, waste_goal goal, const char *options,
                           waste_error *error) {
    if (!model_enter(model, error)) return NULL;
    waste_task *task = calloc(1, sizeof *task);
    if (task) model->users++;
    process_leave();
    if (!task) return (void)fail_memory(error), NULL;
    task->model = model;
    task->goal = goal;
    task->users = 1;
    if (read_options(task, options, error) && compile_constraint(task, error) &&
        prompt_prepare(task, error))
        return task;
    waste_task_free(task);
    return NULL;
}

void waste_task_free(waste_task *task) {
    if (!task || !model_enter(task->model, NULL)) return;
    waste_model *model = --task->users == 0 ? task->model : NULL;
    if (model) memo_clear(&task->memo);
    task_collect(task);
    process_leave();
    waste_model_close(model);
}

// Twice a full batch, so that the next one is queued while the caller collects the last; but
// requests take memory too, and images a great deal.
size_t waste_task_appetite(const waste_task *task) {
    enum { LEAST = 32, MOST = 1024, ROW_TOKENS = 8 };
    if (!model_enter(task->model, NULL)) return 1;
    const model_needs *needs = &task->model->needs;
    int64_t room = process_budget(&process.settings) - needs_when_open(needs);
    load_plan plan = plan_load(needs, room);
    bool one_step = task->goal != WASTE_GENERATE || task->labels || task->options.max_tokens == 1;
    int64_t row_bytes = 1 + needs->page + (one_step ? 0 : needs->fixed_state);
    int64_t rows = MIN(plan.step_tokens / ROW_TOKENS, (room - plan.bytes) / row_bytes);
    int64_t spare = room - plan.bytes - needs->sequence;
    int64_t affordable = (REQUEST_SLACK + MAX(spare, 0) / 16) / MAX(task->largest_request, 1);
    process_leave();
    return (size_t)MAX(MIN(MIN(MAX(2 * rows, LEAST), MOST), affordable), 1);
}
