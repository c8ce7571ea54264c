// Kimi-Linear and Kimi K2, which their control tokens identify: containers carry no template.
#include "text/format.h"

static void write_opener(script *s, const chat_message *m) {
    static const char *const openers[ROLE_COUNT] = {[ROLE_SYSTEM] = "<|im_system|>$<|im_middle|>",
                                                    [ROLE_USER] = "<|im_user|>$<|im_middle|>",
                                                    [ROLE_ASSISTANT] =
                                                        "<|im_assistant|>$<|im_middle|>",
                                                    [ROLE_TOOL] = "<|im_system|>$<|im_middle|>"};
    script_say(s, openers[m->role], m->name.size ? m->name : role_name(m->role));
}

// The id is the only place where a call names its function.
static void write_call_id(script *s, const tool_call *call) {
    script_say(s, "functions.$:", call->name);
    buffer_format(&s->text, "%zu", call->number);
}

static void write_calls(script *s, const chat_message *m) {
    script_say(s, "<|tool_calls_section_begin|>");
    for (const tool_call *call = m->calls; call < m->calls + m->call_count; call++) {
        script_say(s, "<|tool_call_begin|>");
        write_call_id(s, call);
        script_say(s, "<|tool_call_argument_begin|>");
        script_arguments(s, call);
        script_say(s, "<|tool_call_end|>");
    }
    script_say(s, "<|tool_calls_section_end|>");
}

static void write_result_heading(script *s, const chat_message *m) {
    script_say(s, "## Return of ");
    if (m->answers)
        write_call_id(s, m->answers);
    else
        script_text(s, m->call_id);
    script_say(s, "\n");
}

static void write_default_system(script *s, const chat_format *chat) {
    span system = template_between(chat, "<|im_system|>system<|im_middle|>", "<|im_end|>");
    if (!chat->template.size && chat->is_kimi_k2)
        system = span_of("You are Kimi, an AI assistant created by Moonshot AI.");
    if (!system.size) return;
    script_say(s, "<|im_system|>system<|im_middle|>$<|im_end|>", system);
    if (template_has(chat, ".<|im_end|>\n  {% endif"))
        script_say(s, "\n");  // as K2-Instruct's does
}

static void write_kimi(script *s, const chat_format *chat, const dialogue *d) {
    if (d->tools) {
        script_say(s, "<|im_system|>tool_declare<|im_middle|>");
        script_json(s, d->tools, PYTHON_SORTED);
        script_say(s, "<|im_end|>");
    }
    if (!dialogue_has(d, 0, ROLE_SYSTEM)) write_default_system(s, chat);
    bool thinks = chat->features & HAS_THINKING;
    const chat_message *recent = d->messages + dialogue_after_last_answer(d);
    for (const chat_message *m = d->messages; m < d->messages + d->count; m++) {
        write_opener(s, m);
        if (m->role == ROLE_ASSISTANT && thinks)
            script_say(s, "<think>$</think>", m >= recent ? m->reasoning : span_of(""));
        if (m->role == ROLE_TOOL) write_result_heading(s, m);
        script_text(s, m->text);
        if (m->call_count) write_calls(s, m);
        script_say(s, "<|im_end|>");
    }
    script_say(s, "<|im_assistant|>assistant<|im_middle|>");
    // K2-Thinking opens its reasoning itself; later models have a switch.
    if (thinks && !d->thinking)
        script_say(s, "<think></think>");
    else if (thinks && (!chat->template.size || template_has(chat, "thinking is")))
        script_say(s, "<think>");
}

static void read_call(reply_parser *r, span head, span body) {
    span id = span_trim(head), name = id;
    span_skip(&name, "functions.");
    size_t colon = name.size;
    while (colon && name.data[colon - 1] != ':') colon--;
    if (colon) name.size = colon - 1;
    if (name.size) reply_add_call(r, id, name, span_trim(body));
}

static const reply_syntax syntax = {
    .tokens = {"<think>", "</think>", "<|tool_calls_section_begin|>", "<|tool_calls_section_end|>",
               "<|tool_call_begin|>", "<|tool_call_argument_begin|>", "<|tool_call_end|>"},
    .read_call = read_call,
    PAIRED_SYNTAX,
};

static bool template_allows_thinking(const chat_format *chat) {
    return !chat->template.size || template_has(chat, "<think>");
}

#define KIMI(...)                                                                                  \
    .name = "Kimi", .tokens = {"<|im_user|>",   "<|im_assistant|>", "<|im_system|>",               \
                               "<|im_middle|>", "<|im_end|>",       __VA_ARGS__},                  \
    .ends = {"<|im_end|>"}, .write = write_kimi, .syntax = &syntax

const chat_style kimi_styles[] = {
    {KIMI("<think>"), .accepts = template_allows_thinking,
     .features = HAS_NAMES | HAS_TOOLS | HAS_CALLS | HAS_THINKING},
    {KIMI("<|tool_call_begin|>"), .features = HAS_NAMES | HAS_TOOLS | HAS_CALLS},
    {KIMI(NULL), .features = HAS_NAMES},
    {0},
};
