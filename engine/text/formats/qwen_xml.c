// Calls as XML, with an element for each parameter.
#include "text/formats/qwen.h"

void qwen_write_xml_rules(script *s, const chat_format *chat) {
    script_say(s, "\n\nIf you choose");
    script_markup(s, template_between(chat, "\n\nIf you choose", "</IMPORTANT>"));
    script_say(s, "</IMPORTANT>");
}

void qwen_write_xml_call(script *s, const chat_format *chat, const chat_message *m,
                         const tool_call *call) {
    json_t *arguments = script_parse_arguments(s, m, call), *value;
    if (!arguments && !s->text.failed)
        script_fail(s, WASTE_INVALID, "messages[%zu]: the arguments of '%.*s' are not JSON",
                    m->number, SPAN_QUOTED(call->name));
    bool pythonic =
        !template_has(chat, "string if args_value is string");  // writes True before 3.6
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

const reply_syntax qwen_xml_syntax = {QWEN_SYNTAX, .read_call = read_xml_call};
