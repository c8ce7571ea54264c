// DeepSeek V3 and R1, whose calls are fenced JSON, and V3.1, which has a switch for thinking.
// Their templates do not declare tools: that is left to the system prompt.
#include "text/format.h"

#define START "<｜begin▁of▁sentence｜>"
#define END "<｜end▁of▁sentence｜>"
#define USER "<｜User｜>"
#define ASSISTANT "<｜Assistant｜>"
#define TOOL(what) "<｜tool▁" what "｜>"
#define FENCE "```json"

static void write_calls(script *s, const chat_message *m, bool fenced) {
    script_say(s, TOOL("calls▁begin"));
    for (size_t i = 0; i < m->call_count; i++) {
        if (i && fenced) script_say(s, "\n");
        script_say(s,
                   fenced ? TOOL("call▁begin") "function" TOOL("sep") "$\n" FENCE "\n"
                          : TOOL("call▁begin") "$" TOOL("sep"),
                   m->calls[i].name);
        script_arguments(s, &m->calls[i]);
        script_say(s, fenced ? "\n```" TOOL("call▁end") : TOOL("call▁end"));
    }
    script_say(s, TOOL("calls▁end"));
}

static void write_result(script *s, const chat_format *chat, const dialogue *d, size_t at) {
    bool fenced = template_has(chat, FENCE);
    if (fenced && !dialogue_has(d, at - 1, ROLE_TOOL))
        script_say(s, TOOL("outputs▁begin"));
    else if (template_has(chat, "'\n" TOOL("output▁begin")))
        script_say(s, "\n");
    script_say(s, TOOL("output▁begin") "$" TOOL("output▁end"), d->messages[at].text);
    if (fenced && !dialogue_has(d, at + 1, ROLE_TOOL)) script_say(s, TOOL("outputs▁end"));
}

static void write_assistant(script *s, const chat_format *chat, const chat_message *m, bool opens) {
    bool fenced = template_has(chat, FENCE);
    span text = m->text;
    if (opens) script_say(s, fenced ? ASSISTANT : ASSISTANT "</think>");
    if (chat->features & HAS_THINKING && span_has(text, "</think>")) span_cut(&text, "</think>");
    script_text(s, text);
    if (m->call_count) write_calls(s, m, fenced);
    script_say(s, END);
}

static void write_generation_prompt(script *s, const chat_format *chat, bool thinking) {
    script_say(s, ASSISTANT);
    script_end_stable(s);
    if (!(chat->features & HAS_THINKING)) return;
    if (!template_has(chat, FENCE))
        script_say(s, thinking ? "<think>" : "</think>");
    else if (!thinking)
        script_say(s, "<think>\n\n</think>\n\n");
    else if (template_has(chat, ASSISTANT "<think>\n"))
        script_say(s, "<think>\n");
}

// System messages all go first. After a tool's result the assistant's turn simply goes on.
static void write_deepseek(script *s, const chat_format *chat, const dialogue *d) {
    script_say(s, START);
    for (size_t at = 0, count = 0; at < d->count; at++)
        if (dialogue_has(d, at, ROLE_SYSTEM))
            script_say(s, count++ ? "\n\n$" : "$", d->messages[at].text);
    chat_role previous = ROLE_SYSTEM;
    for (size_t at = 0; at < d->count; at++) {
        const chat_message *m = &d->messages[at];
        if (m->role == ROLE_USER) script_say(s, USER "$", m->text);
        if (m->role == ROLE_ASSISTANT) write_assistant(s, chat, m, previous != ROLE_TOOL);
        if (m->role == ROLE_TOOL) write_result(s, chat, d, at);
        if (m->role != ROLE_SYSTEM) previous = m->role;
    }
    if (previous != ROLE_TOOL) write_generation_prompt(s, chat, d->thinking);
}

static void start(reply_parser *r, const conversation *talk) {
    const json_t *last = json_array_get(talk->messages, json_array_size(talk->messages) - 1);
    if (!span_is(span_member(last, "role"), "tool")) paired_start(r, talk);
}

static void read_call(reply_parser *r, span head, span body) {
    span name = head;
    if (template_has(r->chat, FENCE)) {
        name = span_cut(&body, "\n");
        span_cut(&body, FENCE);
        body = span_trim_end(span_trim(body), '`');
    }
    if (span_trim(name).size) reply_add_call(r, span_of(""), span_trim(name), span_trim(body));
}

static const reply_syntax syntax = {
    .tokens = {"<think>", "</think>", TOOL("calls▁begin"), TOOL("calls▁end"), TOOL("call▁begin"),
               TOOL("sep"), TOOL("call▁end")},
    .pads = true,
    .start = start,
    .mark = paired_mark,
    .finish = paired_finish,
    .read_call = read_call,
};

#define DEEPSEEK(title, extra_token, extra_features)                                               \
    .name = (title), .tokens = {START, END, USER, ASSISTANT, extra_token},                         \
    .features = HAS_CALLS | (extra_features), .ends = {END}, .write = write_deepseek,              \
    .syntax = &syntax

const chat_style deepseek_styles[] = {
    {DEEPSEEK("DeepSeek V3.1", "</think>", HAS_THINKING),
     .phrases = {ASSISTANT "</think>", TOOL("output▁begin")}, .foreign = FENCE},
    {DEEPSEEK("DeepSeek R1", "</think>", HAS_THINKING),
     .phrases = {FENCE, TOOL("outputs▁begin"), "'</think>' in content"}},
    {DEEPSEEK("DeepSeek V3", NULL, 0), .phrases = {FENCE, TOOL("outputs▁begin")},
     .foreign = "</think>"},
    {0},
};
