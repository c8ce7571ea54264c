// Qwen's formats: ChatML with tools and thinking. Calls are JSON up to Qwen3, and XML from 3.5 on.
#include "text/formats/qwen.h"

#define JSON_TOOLS "You may call one or more functions to assist with the user query."
#define KEEPS_REASONING "last_query_index"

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
    script_say(s, XML_TOOLS_HEADING);
    write_tool_list(s, tools);
    qwen_write_xml_rules(s, chat);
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

static span trim_newlines(span text) {
    return span_trim_end(span_trim_start(text, '\n'), '\n');
}

// `recent`: since the user's last message, and so with its reasoning.
static void write_assistant(script *s, const chat_format *chat, const chat_message *m, bool xml,
                            bool recent, bool last) {
    span text = xml ? span_trim(m->text) : m->text, reasoning = m->reasoning;
    bool thinks = template_has(chat, KEEPS_REASONING);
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
            qwen_write_xml_call(s, chat, m, &m->calls[i]);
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

static const reply_syntax json_syntax = {QWEN_SYNTAX, .read_call = paired_read_json_call};

#define QWEN(title, extra_token, extra_features)                                                   \
    .name = (title), .tokens = {"<|im_start|>", "<|im_end|>", "<tool_call>", extra_token},         \
    .features = HAS_TOOLS | HAS_CALLS | (extra_features), .ends = {"<|im_end|>"}

const chat_style qwen_styles[] = {
    {QWEN("Qwen3.5", "<think>", HAS_THINKING | ONE_SYSTEM_MESSAGE),
     .phrases = {XML_TOOLS, KEEPS_REASONING " %}"}, .foreign = "reasoning_effort",
     .syntax = &qwen_xml_syntax, .write = write_qwen},
    {QWEN("Qwen3.6", "<think>", HAS_THINKING | ONE_SYSTEM_MESSAGE),
     .phrases = {XML_TOOLS, KEEPS_REASONING ") %}"}, .foreign = "reasoning_effort",
     .syntax = &qwen_xml_syntax, .write = write_qwen},
    {QWEN("Qwen3", "<think>", HAS_THINKING),
     .phrases = {JSON_TOOLS, KEEPS_REASONING, "enable_thinking"}, .syntax = &json_syntax,
     .write = write_qwen},
    {QWEN("Qwen3 Thinking", "<think>", HAS_THINKING),
     .phrases = {JSON_TOOLS, KEEPS_REASONING, "<|im_start|>assistant\n<think>\n"},
     .syntax = &json_syntax, .write = write_qwen},
    {QWEN("Qwen3 Instruct", "<think>", 0), .phrases = {JSON_TOOLS, KEEPS_REASONING},
     .syntax = &json_syntax, .write = write_qwen},
    {QWEN("Qwen2.5", NULL, 0), .phrases = {JSON_TOOLS, "<tool_response>"}, .foreign = "<think>",
     .syntax = &json_syntax, .write = write_qwen},
    {QWEN("Qwen3-Coder", NULL, 0),
     .phrases = {XML_TOOLS, XML_TOOLS_HEADING, CODER_SYSTEM, "'\n</tool_response>\n'"},
     .syntax = &qwen_xml_syntax, .write = qwen_write_coder},
    {0},
};
