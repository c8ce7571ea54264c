// Writes XTML. Moonshot encodes every fragment alone, so each one here ends with a break.
#include "text/formats/xtml.h"

#include <stdio.h>

typedef struct {
    const char *key;
    span value;
} attribute;

static void write_fragment(script *s, span text) {
    script_text(s, text);
    script_break(s);
}

static void write_attribute(script *s, attribute a) {
    script_say(s, " ");
    write_fragment(s, span_of(a.key));
    write_fragment(s, span_of("=\""));
    for (const char *at = a.value.data; at < a.value.data + a.value.size; at++)
        script_text(s, *at == '&'   ? span_of("&amp;")
                       : *at == '"' ? span_of("&quot;")
                                    : (span){at, 1});
    script_break(s);
    write_fragment(s, span_of("\""));
}

// The attributes end at one with no key.
static void write_open(script *s, const char *tag, const attribute *attributes) {
    script_say(s, "<|open|>");
    write_fragment(s, span_of(tag));
    for (; attributes->key; attributes++) write_attribute(s, *attributes);
    script_say(s, "<|sep|>");
}

#define open_element(s, ...) OPEN_ELEMENT(s, __VA_ARGS__, {0})
#define OPEN_ELEMENT(s, tag, ...) write_open(s, tag, (const attribute[]){__VA_ARGS__})

static void close_element(script *s, const char *tag) {
    script_say(s, "<|close|>$<|sep|>", span_of(tag));
}

static void close_message(script *s) {
    close_element(s, "message");
    script_say(s, "<|end_of_msg|>");
}

static void open_message(script *s, chat_role role, span name) {
    open_element(s, "message", {"role", role_name(role)}, {name.size ? "name" : NULL, name});
}

static void open_note(script *s, const char *type) {
    open_element(s, "message", {"role", role_name(ROLE_SYSTEM)}, {"type", span_of(type)});
}

static void write_json_block(script *s, const json_t *value) {
    script_say(s, "\n```json\n");
    script_json(s, value, PYTHON_SORTED);
    script_say(s, "\n```");
}

static void write_tools(script *s, const char *introduction, const json_t *tools) {
    open_note(s, "tool-declare");
    script_say(s, introduction);
    write_json_block(s, tools);
    close_message(s);
}

static void write_content(script *s, const chat_message *m) {
    if (json_is_string(m->content)) script_text_with_images(s, m->text);
    for (size_t i = 0; i < json_array_size(m->content); i++) {
        const json_t *part = json_array_get(m->content, i);
        if (is_image_part(part))
            script_image(s);
        else
            script_text_with_images(s, span_member(part, "text"));
        script_break(s);
    }
}

static void write_argument(script *s, span key, const json_t *value) {
    static const char *const types[] = {
        [JSON_OBJECT] = "object",  [JSON_ARRAY] = "array", [JSON_STRING] = "string",
        [JSON_INTEGER] = "number", [JSON_REAL] = "number", [JSON_TRUE] = "boolean",
        [JSON_FALSE] = "boolean",  [JSON_NULL] = "null"};
    open_element(s, "argument", {"key", key}, {"type", span_of(types[json_typeof(value)])});
    if (json_is_string(value))
        script_text_with_images(s, span_of_json(value));
    else
        script_json(s, value, PYTHON_SPACED);
    close_element(s, "argument");
}

typedef char number_text[24];

static span spell_number(number_text text, size_t number) {
    return (span){text, (size_t)snprintf(text, sizeof(number_text), "%zu", number)};
}

static void write_call(script *s, const chat_message *m, size_t index) {
    const tool_call *call = &m->calls[index];
    number_text number;
    open_element(s, "call", {"tool", call->name}, {"index", spell_number(number, index + 1)});
    json_t *arguments = script_parse_arguments(s, m, call), *value;
    const char *key;
    json_object_foreach(arguments, key, value) write_argument(s, span_of(key), value);
    if (!arguments) {
        open_element(s, "json", {"type", span_of("object")});
        script_arguments(s, call);
        close_element(s, "json");
    }
    json_decref(arguments);
    close_element(s, "call");
}

static void write_assistant_body(script *s, const chat_message *m, bool thinking) {
    if (thinking) {
        open_element(s, "think");
        if (span_trim(m->reasoning).size) script_text_with_images(s, m->reasoning);
        close_element(s, "think");
    }
    open_element(s, "response");
    write_content(s, m);
    close_element(s, "response");
    if (!m->call_count) return;
    open_element(s, "tools");
    for (size_t i = 0; i < m->call_count; i++) write_call(s, m, i);
    close_element(s, "tools");
}

static void open_result(script *s, const chat_message *m) {
    if (!m->tool_name.size) script_fail(s, WASTE_INVALID, NAMELESS_RESULT, m->number);
    number_text number;
    open_element(s, "message", {"role", role_name(ROLE_TOOL)}, {"tool", m->tool_name},
                 {"index", spell_number(number, m->result_number)});
}

static void write_message(script *s, const chat_message *m, bool thinking) {
    if (m->tools) {
        write_tools(s,
                    "## New Tools Available\nThe system dynamically extends the toolset via "
                    "lazy-loading.\nYou have access to all existing and extended tools.\nHere are "
                    "the specs for the extended tools.\n",
                    m->tools);
        return;
    }
    if (m->role == ROLE_TOOL)
        open_result(s, m);
    else
        open_message(s, m->role, m->name);
    if (m->role == ROLE_ASSISTANT)
        write_assistant_body(s, m, thinking);
    else
        write_content(s, m);
    close_message(s);
}

static void write_effort(script *s, const char *effort) {
    open_note(s, "thinking-effort");
    script_say(s,
               "`thinking_effort` guides on how much to think in your thinking channel (not "
               "including the response channel), supported values include `low`, `medium`, `high`, "
               "and `max`.\nNow the system is invoked with `thinking_effort=$`.",
               span_of(effort));
    close_message(s);
}

static void write_tool_choice(script *s, const dialogue *d) {
    script_end_stable(s);
    // XTML cannot name the one tool itself.
    if (d->chosen_tool.size) {
        open_message(s, ROLE_SYSTEM, span_of(""));
        script_say(s, "You must call the tool `$` in your next message, and no other.",
                   d->chosen_tool);
        close_message(s);
    }
    bool none = d->choice == CHOICE_NONE;
    open_note(s, "tool-choice");
    script_say(s, "The system is invoked with `tool_choice=$`.\nYou MUST $ in the next message.",
               span_of(none ? "none" : "required"),
               span_of(none ? "NOT call any tools" : "call tools"));
    close_message(s);
}

static const json_t *schema_of(const json_t *response_format) {
    const json_t *outer = json_object_get(response_format, "json_schema");
    const json_t *inner = json_object_get(outer, "schema");
    if (!inner) inner = json_object_get(outer, "json_schema");
    return inner ? inner : outer;
}

static void write_response_format(script *s, const json_t *format) {
    span type = span_member(format, "type");
    if (!span_is(type, "json_object") && !span_is(type, "json_schema")) return;
    script_end_stable(s);
    open_note(s, "response-format");
    script_say(s,
               "The system is invoked with `response_format=$`.\nYour response must be raw JSON "
               "data without markdown code blocks (```json) or any additional formatting.",
               type);
    if (span_is(type, "json_schema")) {
        script_say(s, "\nThe JSON data must match the following schema:");
        write_json_block(s, schema_of(format));
    }
    close_message(s);
}

static void write_xtml(script *s, const chat_format *chat, const dialogue *d) {
    (void)chat;
    if (d->tools)
        write_tools(s, "# Tools\nHere are the available tools, described in JSONSchema.\n",
                    d->tools);
    if (d->effort) write_effort(s, d->effort);
    for (size_t i = 0; i < d->count; i++) write_message(s, &d->messages[i], d->thinking);
    if (d->choice) write_tool_choice(s, d);
    write_response_format(s, d->response_format);
    open_message(s, ROLE_ASSISTANT, span_of(""));
    open_element(s, d->thinking ? "think" : "response");
}

const chat_style xtml_styles[] = {
    {.name = "Kimi K3",
     .tokens = {"<|open|>", "<|close|>", "<|sep|>", "<|end_of_msg|>"},
     .features = HAS_THINKING | HAS_TOOLS | HAS_CALLS | HAS_NAMES | HAS_IMAGES | HAS_TOOL_CHOICE |
                 HAS_RESPONSE_FORMAT | HAS_LATER_TOOLS,
     .efforts = {"low", "high", "max"},
     .default_effort = "max",
     .ends = {"<|end_of_msg|>"},
     .write = write_xtml,
     .syntax = &xtml_syntax},
    {0},
};
