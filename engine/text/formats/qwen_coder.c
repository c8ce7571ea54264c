// Qwen3-Coder, which declares its tools in XML too.
#include "text/formats/qwen.h"

static void write_description(script *s, const json_t *object) {
    if (json_object_get(object, "description"))
        script_say(s, "\n<description>$</description>",
                   span_trim(span_member(object, "description")));
}

// An element for each member but those of the list, which ends at NULL.
static void write_rest(script *s, const json_t *object, const char *const *written) {
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)object, key, value) {
        const char *const *known = written;
        while (*known && strcmp(*known, key) != 0) known++;
        if (*known) continue;
        script_say(s, "\n<$>", span_of(key));
        python_str(&s->text, value);
        script_say(s, "</$>", span_of(key));
    }
}

// A list of types is printed as Python prints one.
static void write_type(script *s, const json_t *type) {
    script_say(s, json_is_array(type) ? "\n<type>[" : "\n<type>$", span_of_json(type));
    for (size_t i = 0; i < json_array_size(type); i++)
        script_say(s, i ? ", '$'" : "'$'", span_of_json(json_array_get(type, i)));
    script_say(s, json_is_array(type) ? "]</type>" : "</type>");
}

static void write_function(script *s, const json_t *function) {
    json_t *parameters = json_object_get(function, "parameters"), *schema;
    script_say(s, "\n<function>\n<name>$</name>", span_member(function, "name"));
    write_description(s, function);
    script_say(s, "\n<parameters>");
    const char *key;
    json_object_foreach(json_object_get(parameters, "properties"), key, schema) {
        script_say(s, "\n<parameter>\n<name>$</name>", span_of(key));
        if (json_object_get(schema, "type")) write_type(s, json_object_get(schema, "type"));
        write_description(s, schema);
        write_rest(s, schema, (const char *[]){"name", "type", "description", NULL});
        script_say(s, "\n</parameter>");
    }
    write_rest(s, parameters, (const char *[]){"type", "properties", NULL});
    script_say(s, "\n</parameters>");
    write_rest(s, function, (const char *[]){"name", "type", "description", "parameters", NULL});
    script_say(s, "\n</function>");
}

static void write_system(script *s, const chat_format *chat, const dialogue *d) {
    bool given = dialogue_has(d, 0, ROLE_SYSTEM);
    if (!given && !d->tools) return;
    script_say(s, "<|im_start|>system\n$", given ? d->messages[0].text : span_of(CODER_SYSTEM));
    if (d->tools) {
        script_say(s, "\n\n" XML_TOOLS_HEADING "<tools>");
        for (size_t i = 0; i < json_array_size(d->tools); i++)
            write_function(s, function_of(json_array_get(d->tools, i)));
        script_say(s, "\n</tools>");
        qwen_write_xml_rules(s, chat);
    }
    script_say(s, "<|im_end|>\n");
}

void qwen_write_coder(script *s, const chat_format *chat, const dialogue *d) {
    write_system(s, chat, d);
    for (size_t at = dialogue_has(d, 0, ROLE_SYSTEM); at < d->count; at++) {
        const chat_message *m = &d->messages[at];
        span text = m->call_count ? span_trim(m->text) : m->text;
        if (m->role == ROLE_TOOL) {
            if (!dialogue_has(d, at - 1, ROLE_TOOL)) script_say(s, "<|im_start|>user\n");
            script_say(s, "<tool_response>\n$\n</tool_response>\n", text);
            if (dialogue_has(d, at + 1, ROLE_TOOL)) continue;
        } else {
            script_say(s, "<|im_start|>$\n$", role_name(m->role), text);
        }
        for (size_t i = 0; i < m->call_count; i++) {
            if (i || text.size) script_say(s, i ? "\n" : "\n\n");
            qwen_write_xml_call(s, chat, m, &m->calls[i]);
        }
        script_say(s, "<|im_end|>\n");
    }
    script_say(s, "<|im_start|>assistant\n");
}
