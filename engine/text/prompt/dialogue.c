#include "text/prompt/dialogue.h"

#include <stdlib.h>

#include "base/numbers.h"

static const char *const role_names[ROLE_COUNT] = {"system", "user", "assistant", "tool"};

span role_name(chat_role role) {
    return span_of(role_names[role]);
}

bool is_image_part(const json_t *part) {
    span type = span_member(part, "type");
    return span_is(type, "image") || span_is(type, "image_url");
}

const json_t *function_of(const json_t *tool) {
    const json_t *function = json_object_get(tool, "function");
    return function ? function : tool;
}

bool dialogue_has(const dialogue *d, size_t at, chat_role role) {
    return at < d->count && d->messages[at].role == role;
}

size_t dialogue_after_last_answer(const dialogue *d) {
    size_t at = d->count;
    while (at && (!dialogue_has(d, at - 1, ROLE_ASSISTANT) || d->messages[at - 1].call_count)) at--;
    return at;
}

// Clients write null for what they leave out.
static const json_t *unless_null(const json_t *value) {
    return json_is_null(value) ? NULL : value;
}

static bool fail_type(waste_error *error, const char *key, const char *wanted) {
    return fail(error, WASTE_INVALID, "%s must be %s", key, wanted);
}

// Keeps a value that an earlier key gave.
static bool read_text(const json_t *object, const char *key, span *text, waste_error *error) {
    const json_t *value = unless_null(json_object_get(object, key));
    if (!text->size) *text = span_of_json(value);
    return !value || json_is_string(value) || fail_type(error, key, "a string");
}

static bool read_tools(const json_t *given, const json_t **tools, waste_error *error) {
    if (unless_null(given) && !json_is_array(given)) return fail_type(error, "tools", "an array");
    for (size_t i = 0; i < json_array_size(given); i++)
        if (!span_member(function_of(json_array_get(given, i)), "name").size)
            return fail(error, WASTE_INVALID, "tools[%zu] needs a function with a name", i);
    *tools = json_array_size(given) ? given : NULL;
    return true;
}

static bool read_role(chat_message *m, const json_t *source, waste_error *error) {
    span name = span_member(source, "role");
    if (span_is(name, "developer")) name = role_name(ROLE_SYSTEM);
    for (m->role = 0; m->role < ROLE_COUNT; m->role++)
        if (span_equal(name, role_name(m->role))) return true;
    return fail_type(error, "role", "system, developer, user, assistant or tool");
}

static bool read_content(chat_message *m, const json_t *source, waste_error *error) {
    m->content = unless_null(json_object_get(source, "content"));
    m->text = span_of_json(m->content);
    if (!m->content || json_is_string(m->content)) return true;
    if (!json_is_array(m->content)) return fail_type(error, "content", "a string or an array");
    for (size_t i = 0; i < json_array_size(m->content); i++) {
        const json_t *part = json_array_get(m->content, i);
        if (is_image_part(part))
            m->image_parts++;
        else if (json_is_string(json_object_get(part, "text")))
            span_append(&m->joined, span_member(part, "text"));
        else
            return fail(error, WASTE_INVALID, "content[%zu] must be a text or an image part", i);
    }
    m->text = span_of_buffer(&m->joined);
    return !m->joined.failed || fail_memory(error);
}

static bool read_call(tool_call *call, const json_t *source, waste_error *error) {
    call->name = span_member(function_of(source), "name");
    if (!call->name.size) return fail(error, WASTE_INVALID, "it needs a function with a name");
    const json_t *arguments = unless_null(json_object_get(function_of(source), "arguments"));
    if (arguments && !json_is_object(arguments) && !json_is_string(arguments))
        return fail_type(error, "arguments", "an object, or its JSON as a string");
    bool blank = json_is_string(arguments) && !span_trim(span_of_json(arguments)).size;
    call->arguments = blank ? NULL : arguments;
    return read_text(source, "id", &call->id, error);
}

static bool read_calls(chat_message *m, const json_t *source, size_t *number, waste_error *error) {
    const json_t *calls = unless_null(json_object_get(source, "tool_calls"));
    if (calls && !json_is_array(calls)) return fail_type(error, "tool_calls", "an array");
    if (!json_array_size(calls)) return true;
    if (m->role != ROLE_ASSISTANT)
        return fail(error, WASTE_INVALID, "only an assistant's message has tool_calls");
    m->calls = calloc(json_array_size(calls), sizeof *m->calls);
    if (!m->calls) return fail_memory(error);
    m->call_count = json_array_size(calls);
    for (size_t i = 0; i < m->call_count; i++) {
        m->calls[i].number = (*number)++;
        if (!read_call(&m->calls[i], json_array_get(calls, i), error))
            return fail_within(error, "tool_calls[%zu]", i);
    }
    return true;
}

static bool read_message(chat_message *m, const json_t *source, size_t *calls, waste_error *error) {
    if (!json_is_object(source)) return fail_type(error, "a message", "an object");
    return read_role(m, source, error) && read_content(m, source, error) &&
           read_calls(m, source, calls, error) && read_text(source, "name", &m->name, error) &&
           read_text(source, "reasoning_content", &m->reasoning, error) &&
           read_text(source, "reasoning", &m->reasoning, error) &&
           read_text(source, "tool_call_id", &m->call_id, error) &&
           (m->role != ROLE_TOOL || (read_text(source, "id", &m->call_id, error) &&
                                     read_text(source, "tool", &m->tool_name, error) &&
                                     read_text(source, "name", &m->tool_name, error))) &&
           (m->role != ROLE_SYSTEM ||
            read_tools(json_object_get(source, "tools"), &m->tools, error));
}

// From each id to the first call that has it. NULL means no memory.
static json_t *index_calls(const chat_message *caller) {
    json_t *index = json_object();
    for (size_t i = caller->call_count; index && i-- > 0;) {
        span id = caller->calls[i].id;
        if (id.size && json_object_setn_new(index, id.data, id.size, json_integer((json_int_t)i))) {
            json_decref(index);
            return NULL;
        }
    }
    return index;
}

static int by_call(const void *left, const void *right) {
    const chat_message *a = left, *b = right;
    if (a->answers != b->answers) return a->answers < b->answers ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

// Models tie results to calls by position, so a run whose ids are all known goes into call order.
static void match_run(chat_message *run, size_t count, const chat_message *caller,
                      const json_t *index, size_t *results) {
    bool known = true;
    for (chat_message *m = run; m < run + count; m++) {
        const json_t *place = json_object_getn(index, m->call_id.data, m->call_id.size);
        if (place) m->answers = &caller->calls[json_integer_value(place)];
        known = known && place;
    }
    if (known) qsort(run, count, sizeof *run, by_call);
    for (chat_message *m = run; m < run + count; m++) {
        m->result_number = ++*results;
        if (!known && *results <= caller->call_count) m->answers = &caller->calls[*results - 1];
        if (m->answers && (known || !m->tool_name.size)) m->tool_name = m->answers->name;
    }
}

static bool match_results(dialogue *d, waste_error *error) {
    const chat_message nobody = {0}, *caller = &nobody;
    json_t *index = NULL;
    size_t results = 0;
    for (size_t at = 0, end; at < d->count; at = MAX(end, at + 1)) {
        if (dialogue_has(d, at, ROLE_ASSISTANT)) {
            caller = &d->messages[at];
            results = 0;
            json_decref(index);
            if (!(index = index_calls(caller))) return fail_memory(error);
        }
        for (end = at; dialogue_has(d, end, ROLE_TOOL);) end++;
        match_run(d->messages + at, end - at, caller, index, &results);
    }
    json_decref(index);
    return true;
}

static bool read_choice(dialogue *d, const json_t *choice, waste_error *error) {
    span word = span_of_json(choice);
    d->chosen_tool = span_member(function_of(choice), "name");
    if (!unless_null(choice) || span_is(word, "auto")) return true;
    d->choice = span_is(word, "none") ? CHOICE_NONE : CHOICE_REQUIRED;
    if (d->choice == CHOICE_NONE || span_is(word, "required")) return true;
    if (!d->chosen_tool.size)
        return fail_type(error, "tool_choice", "auto, none, required or a function with a name");
    for (size_t i = 0; i < json_array_size(d->tools); i++)
        if (span_equal(span_member(function_of(json_array_get(d->tools, i)), "name"),
                       d->chosen_tool))
            return true;
    return fail(error, WASTE_INVALID, "tool_choice names '%.*s', which is not among the tools",
                SPAN_QUOTED(d->chosen_tool));
}

bool dialogue_read(dialogue *d, const conversation *talk, waste_error *error) {
    *d = (dialogue){.response_format = unless_null(talk->response_format),
                    .thinking = talk->thinking,
                    .effort = talk->thinking ? talk->effort : NULL};
    size_t count = json_array_size(talk->messages), calls = 0;
    if (!count) return fail_type(error, "messages", "an array of at least one message");
    d->messages = calloc(count, sizeof *d->messages);
    if (!d->messages) return fail_memory(error);
    d->count = count;
    for (size_t i = 0; i < count; i++) {
        d->messages[i].index = i;
        d->messages[i].number = i < talk->added_messages ? 0 : i - talk->added_messages;
        if (!read_message(&d->messages[i], json_array_get(talk->messages, i), &calls, error))
            return fail_within(error, "messages[%zu]", d->messages[i].number);
        d->image_parts += d->messages[i].image_parts;
    }
    return read_tools(talk->tools, &d->tools, error) && read_choice(d, talk->tool_choice, error) &&
           match_results(d, error);
}

void dialogue_free(dialogue *d) {
    for (size_t i = 0; i < d->count; i++) {
        free(d->messages[i].calls);
        buffer_free(&d->messages[i].joined);
    }
    free(d->messages);
}
