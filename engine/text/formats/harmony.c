// OpenAI's harmony, for gpt-oss: each message has a header that names its channel and recipient.
#include "text/format.h"
#include "text/formats/typescript.h"

#define ON_CHANNEL(channel) "<|start|>assistant<|channel|>" channel "<|message|>"

// ---- Writing ----

static void write_preamble(script *s, const dialogue *d) {
    script_say(s,
               "<|start|>system<|message|>You are ChatGPT, a large language model trained by "
               "OpenAI.\nKnowledge cutoff: 2024-06\nCurrent date: " FIXED_DATE_ISO
               "\n\nReasoning: $\n\n# Valid channels: analysis, commentary, final. Channel must be "
               "included for every message.",
               span_of(d->thinking ? d->effort : "low"));
    if (d->tools)
        script_say(s, "\nCalls to these tools must go to the commentary channel: 'functions'.");
    script_say(s, "<|end|>");
    span system = dialogue_has(d, 0, ROLE_SYSTEM) ? d->messages[0].text : span_of("");
    if (!system.size && !d->tools) return;
    script_say(s, "<|start|>developer<|message|>");
    if (system.size) script_say(s, "# Instructions\n\n$\n\n", system);
    if (d->tools) {
        script_say(s, "# Tools\n\n");
        typescript_declare_tools(&s->text, d->tools);
    }
    script_say(s, "<|end|>");
}

// What led to a call is kept only until there is an answer.
static void write_calls(script *s, const chat_message *m, bool answered) {
    span analysis = m->reasoning.size ? m->reasoning : m->text;
    if (!answered && analysis.size) script_say(s, ON_CHANNEL("analysis") "$<|end|>", analysis);
    if (!answered && m->reasoning.size && m->text.size)
        script_say(s, ON_CHANNEL("commentary") "$<|end|>", m->text);
    for (const tool_call *call = m->calls; call < m->calls + m->call_count; call++) {
        script_say(s, "<|start|>assistant to=functions.$<|channel|>commentary json<|message|>",
                   call->name);
        script_arguments(s, call);
        script_say(s, "<|call|>");
    }
}

static void write_result(script *s, const chat_message *m) {
    if (!m->tool_name.size) script_fail(s, WASTE_INVALID, NAMELESS_RESULT, m->number);
    script_say(s, "<|start|>functions.$ to=assistant<|channel|>commentary<|message|>",
               m->tool_name);
    python_string(&s->text, m->text);
    script_say(s, "<|end|>");
}

// The model cannot be told not to think, but it can be started on its answer, unless it has tools
// to choose between.
static bool answers_at_once(bool thinking, const json_t *tools) {
    return !thinking && !tools;
}

static void write_harmony(script *s, const chat_format *chat, const dialogue *d) {
    (void)chat;
    write_preamble(s, d);
    const chat_message *unanswered = d->messages + dialogue_after_last_answer(d);
    for (const chat_message *m = d->messages; m < d->messages + d->count; m++) {
        if (m->role == ROLE_USER)
            script_say(s, "<|start|>user<|message|>$<|end|>", m->text);
        else if (m->role == ROLE_TOOL)
            write_result(s, m);
        else if (m->call_count)
            write_calls(s, m, m < unanswered);
        else if (m->role == ROLE_ASSISTANT)
            script_say(s, ON_CHANNEL("final") "$<|end|>", m->text);
    }
    script_say(s,
               answers_at_once(d->thinking, d->tools) ? ON_CHANNEL("final") : "<|start|>assistant");
}

// ---- Reading ----

enum { START, CHANNEL, CONSTRAIN, MESSAGE, END };

// Stands for <|channel|> in a header that is being collected.
#define CHANNEL_SIGN " \x01"

static span recipient_of(const reply_parser *r) {
    span header = span_of_buffer(&r->head);
    span_cut(&header, "to=");
    span name = span_cut(&header, " ");
    span_skip(&name, "functions.");
    return name;
}

static void finish_message(reply_parser *r) {
    if (r->place == TO_BODY)
        reply_add_call(r, span_of(""), recipient_of(r), span_trim(span_of_buffer(&r->body)));
    buffer_truncate(&r->head, 0);
    buffer_truncate(&r->body, 0);
    reply_go(r, TO_HEAD);
}

static bool mark(reply_parser *r, int marker) {
    if (marker == START || marker == END || (marker == CHANNEL && r->place != TO_HEAD))
        finish_message(r);
    if (r->place != TO_HEAD) return true;
    if (marker == CHANNEL || marker == CONSTRAIN)
        buffer_append_text(&r->head, marker == CHANNEL ? CHANNEL_SIGN : " ");
    if (marker != MESSAGE) return true;
    bool analysis = span_has(span_of_buffer(&r->head), CHANNEL_SIGN "analysis");
    reply_go(r, recipient_of(r).size ? TO_BODY : analysis ? TO_REASONING : TO_TEXT);
    return true;
}

static void start(reply_parser *r, const conversation *talk) {
    if (!answers_at_once(talk->thinking, r->tools)) reply_go(r, TO_HEAD);
}

static const reply_syntax syntax = {
    .tokens = {"<|start|>", "<|channel|>", "<|constrain|>", "<|message|>", "<|end|>"},
    .start = start,
    .mark = mark,
    .finish = finish_message,
};

const chat_style harmony_styles[] = {
    {.name = "harmony",
     .tokens = {"<|start|>", "<|channel|>", "<|message|>", "<|end|>", "<|call|>", "<|return|>"},
     .phrases = {"# Valid channels: analysis, commentary, final.", "You are ChatGPT"},
     .features = HAS_THINKING | HAS_TOOLS | HAS_CALLS | ONE_SYSTEM_MESSAGE,
     .efforts = {"low", "medium", "high"},
     .default_effort = "medium",
     .ends = {"<|return|>", "<|call|>"},
     .write = write_harmony,
     .syntax = &syntax},
    {0},
};
