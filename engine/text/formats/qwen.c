// Qwen's formats: ChatML with tools and thinking. Calls are JSON up to Qwen3, and XML from 3.5 on.
#include "text/format.h"

#define JSON_TOOLS "You may call one or more functions to assist with the user query."
#define XML_TOOLS "<function=example_function_name>"

// ---- Writing ----

static void write_tool_list(script *s, const json_t *tools) {
    script_say(s, "<tools>");
    for (size_t i = 0; i < json_array_size(tools); i++) {
        script_say(s, "\n");
        script_json(s, json_array_get(tools, i), PYTHON_SPACED);
    }
    script_say(s, "\n</tools>");
}

static void write_json_tools(script *s, const json_t *tools) {
    script_say(s, "# Tools\n\n" JSON_TOOLS "\n\nYou are provided with function signatures within "
                  "<tools></tools> XML tags:\n");
    write_tool_list(s, tools);
    script_say(s, "\n\nFor each function call, return a json object with function name and "
                  "arguments within <tool_call></tool_call> XML tags:\n<tool_call>\n{\"name\": "
                  "<function-name>, \"arguments\": <args-json-object>}\n</tool_call>");
}

static void write_xml_tools(script *s, const chat_format *chat, const json_t *tools) {
    script_say(s, "# Tools\n\nYou have access to the following functions:\n\n");
    write_tool_list(s, tools);
    script_say(s, "\n\nIf you choose");
    script_markup(s, template_between(chat, "\n\nIf you choose", "</IMPORTANT>"));
    script_say(s, "</IMPORTANT>");
}

static void write_system(script *s, const chat_format *chat, const dialogue *d, bool xml) {
    bool given = dialogue_has(d, 0, ROLE_SYSTEM);
    span system =
        given ? d->messages[0].text : template_between(chat, "<|im_start|>system\n", "<|im_end|>");
    if (xml) system = span_trim(system);
    if (!given && !system.size && !d->tools) return;
    script_say(s, "<|im_start|>system\n");
    if (!d->tools) {
        script_text(s, system);
    } else if (xml) {
        write_xml_tools(s, chat, d->tools);
        if (system.size) script_say(s, "\n\n$", system);
    } else {
        if (given || system.size) script_say(s, "$\n\n", system);
        write_json_tools(s, d->tools);
    }
    script_say(s, "<|im_end|>\n");
}

static void write_json_call(script *s, const tool_call *call) {
    script_say(s, "<tool_call>\n{\"name\": \"$\", \"arguments\": ", call->name);
    script_arguments(s, call);
    script_say(s, "}\n</tool_call>");
}

static void write_xml_call(script *s, const chat_format *chat, const chat_message *m,
                           const tool_call *call) {
    json_t *arguments = script_parse_arguments(s, m, call), *value;
    if (!arguments && !s->text.failed)
        script_fail(s, WASTE_INVALID, "messages[%zu]: the arguments of '%.*s' are not JSON",
                    m->index, SPAN_QUOTED(call->name));
    bool pythonic = !template_has(chat, "string if args_value is string");  // 3.5 writes True
    script_say(s, "<tool_call>\n<function=$>\n", call->name);
    const char *key;
    json_object_foreach(arguments, key, value) {
        script_say(s, "<parameter=$>\n", span_of(key));
        if (pythonic || json_is_string(value))
            python_str(&s->text, value);
        else
            script_json(s, value, PYTHON_SPACED);
        script_say(s, "\n</parameter>\n");
    }
    script_say(s, "</function>\n</tool_call>");
    json_decref(arguments);
}

static span trim_newlines(span text) {
    return span_trim_end(span_trim_start(text, '\n'), '\n');
}

// `recent`: since the user's last message, and so with its reasoning.
static void write_assistant(script *s, const chat_format *chat, const chat_message *m, bool xml,
                            bool recent, bool last) {
    span text = xml ? span_trim(m->text) : m->text, reasoning = m->reasoning;
    bool thinks = chat->features & HAS_THINKING;
    // Some clients send reasoning back inside the content.
    if (thinks && !reasoning.size && span_has(text, "</think>")) {
        reasoning = span_cut(&text, "</think>");
        if (span_has(reasoning, "<think>")) span_cut(&reasoning, "<think>");
        reasoning = trim_newlines(reasoning);
        text = span_trim_start(text, '\n');
    }
    if (thinks && recent && (xml || last || reasoning.size))
        script_say(s, "<think>\n$\n</think>\n\n$",
                   xml ? span_trim(reasoning) : trim_newlines(reasoning),
                   span_trim_start(text, '\n'));
    else
        script_text(s, text);
    for (size_t i = 0; i < m->call_count; i++) {
        if (i || text.size) script_say(s, xml && !i ? "\n\n" : "\n");
        if (xml)
            write_xml_call(s, chat, m, &m->calls[i]);
        else
            write_json_call(s, &m->calls[i]);
    }
}

static void write_generation_prompt(script *s, const chat_format *chat, bool thinking, bool xml) {
    script_say(s, "<|im_start|>assistant\n");
    script_end_stable(s);
    if (!(chat->features & HAS_THINKING)) return;
    // With its switch on, Qwen3 opens its reasoning itself.
    if (!thinking)
        script_say(s, "<think>\n\n</think>\n\n");
    else if (xml || !template_has(chat, "enable_thinking"))
        script_say(s, "<think>\n");
}

static void write_qwen(script *s, const chat_format *chat, const dialogue *d) {
    bool xml = template_has(chat, XML_TOOLS);
    size_t query = d->count - 1;
    while (query < d->count && !dialogue_has(d, query, ROLE_USER)) query--;
    write_system(s, chat, d, xml);
    for (size_t at = dialogue_has(d, 0, ROLE_SYSTEM); at < d->count; at++) {
        const chat_message *m = &d->messages[at];
        span text = xml ? span_trim(m->text) : m->text;
        if (m->role == ROLE_TOOL) {
            if (!dialogue_has(d, at - 1, ROLE_TOOL)) script_say(s, "<|im_start|>user");
            script_say(s, "\n<tool_response>\n$\n</tool_response>", text);
            if (dialogue_has(d, at + 1, ROLE_TOOL)) continue;
        } else if (m->role == ROLE_ASSISTANT) {
            script_say(s, "<|im_start|>assistant\n");
            write_assistant(s, chat, m, xml, at > query, at + 1 == d->count);
        } else {
            script_say(s, "<|im_start|>$\n$", role_name(m->role), text);
        }
        script_say(s, "<|im_end|>\n");
    }
    write_generation_prompt(s, chat, d->thinking, xml);
}

// ---- Reading ----

static const json_t *parameter_schema(const json_t *tools, span function, span key) {
    for (size_t i = 0; i < json_array_size(tools); i++) {
        const json_t *tool = function_of(json_array_get(tools, i));
        if (!span_equal(span_member(tool, "name"), function)) continue;
        const json_t *properties =
            json_object_get(json_object_get(tool, "parameters"), "properties");
        return json_object_getn(properties, key.data, key.size);
    }
    return NULL;
}

static bool allows_string(const json_t *schema) {
    const json_t *type = json_object_get(schema, "type");
    const json_t *choices = json_is_array(type) ? type : json_object_get(schema, "anyOf");
    for (size_t i = 0; i < json_array_size(choices); i++) {
        const json_t *choice = json_array_get(choices, i);
        if (span_is(span_of_json(choice), "string") ||
            span_is(span_member(choice, "type"), "string"))
            return true;
    }
    return span_is(span_of_json(type), "string");
}

// XML has no types, so the tool's schema says whether 42 is a string. NULL if the text is one.
static json_t *parameter_value(reply_parser *r, const json_t *schema, span text) {
    bool nothing = span_is(text, "None") || span_is(text, "null");
    if (nothing && !span_is(span_member(schema, "type"), "string")) return json_null();
    if (allows_string(schema)) return NULL;
    if (span_is(text, "True") || span_is(text, "False")) return json_boolean(text.data[0] == 'T');
    return reply_parse_json(r, text);
}

static void read_xml_call(reply_parser *r, span head, span body) {
    (void)body;
    span rest = head;
    span_cut(&rest, "<function=");
    span name = span_trim(span_cut(&rest, ">"));
    if (!name.size) {
        paired_keep_as_text(r, head);
        return;
    }
    for (span_cut(&rest, "<parameter="); rest.size; span_cut(&rest, "<parameter=")) {
        span key = span_cut(&rest, ">"), text = span_cut(&rest, "</parameter>");
        span_skip(&text, "\n");
        text.size -= span_ends(text, span_of("\n"));
        reply_set_member(r, key, parameter_value(r, parameter_schema(r->tools, name, key), text),
                         text);
    }
    reply_add_call_value(r, name, r->members);
    json_object_clear(r->members);
}

#define QWEN_SYNTAX                                                                                \
    .tokens = {"<think>", "</think>", [CALL_OPEN] = "<tool_call>", [CALL_CLOSE] = "</tool_call>"}, \
    .pads = true, PAIRED_SYNTAX

static const reply_syntax json_syntax = {QWEN_SYNTAX, .read_call = paired_read_json_call};
static const reply_syntax xml_syntax = {QWEN_SYNTAX, .read_call = read_xml_call};

#define QWEN(title, extra_token, extra_features)                                                   \
    .name = (title), .tokens = {"<|im_start|>", "<|im_end|>", "<tool_call>", extra_token},         \
    .features = HAS_TOOLS | HAS_CALLS | (extra_features), .ends = {"<|im_end|>"},                  \
    .write = write_qwen

const chat_style qwen_styles[] = {
    {QWEN("Qwen3.5", "<think>", HAS_THINKING | ONE_SYSTEM_MESSAGE),
     .phrases = {XML_TOOLS, "last_query_index", "\n\nIf you choose"}, .foreign = "reasoning_effort",
     .syntax = &xml_syntax},
    {QWEN("Qwen3", "<think>", HAS_THINKING),
     .phrases = {JSON_TOOLS, "last_query_index", "enable_thinking"}, .syntax = &json_syntax},
    {QWEN("Qwen3 Thinking", "<think>", HAS_THINKING),
     .phrases = {JSON_TOOLS, "last_query_index", "<|im_start|>assistant\n<think>\n"},
     .syntax = &json_syntax},
    {QWEN("Qwen3 Instruct", "<think>", 0), .phrases = {JSON_TOOLS, "last_query_index"},
     .syntax = &json_syntax},
    {QWEN("Qwen2.5", NULL, 0), .phrases = {JSON_TOOLS, "<tool_response>"}, .foreign = "<think>",
     .syntax = &json_syntax},
    {0},
};
