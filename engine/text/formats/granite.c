// Granite 3. Revisions word their default system prompt differently, so it is taken from the
// template. 3.0 has none, and names its roles for tools otherwise.
#include "text/format.h"

#define TURN(role) "<|start_of_role|>" role "<|end_of_role|>"
#define END "<|end_of_text|>\n"
#define FIRST_REVISION "assistant_tool_call"

// The text that the template adds to the system prompt in the first branch that starts so.
static span branch_text(const chat_format *chat, const char *branch) {
    span rest = span_of_buffer(&chat->template);
    span_cut(&rest, "strftime_now(");
    span_cut(&rest, branch);
    span_cut(&rest, "\"");
    return span_cut(&rest, "\"");
}

static void write_default_system(script *s, const chat_format *chat, const dialogue *d) {
    const char *tools =
        template_has(chat, "available_tools") ? "elif available_tools %}" : "elif tools %}";
    script_say(s, TURN("system") "$" FIXED_DATE_WORDS "$",
               template_between(chat, "set system_message = \"", "\" + strftime_now("),
               branch_text(chat, ")"));
    script_markup(s, branch_text(chat, d->tools      ? tools
                                       : d->thinking ? "elif thinking %}"
                                                     : "else %}"));
    script_say(s, END);
}

static void write_tools(script *s, const chat_format *chat, const json_t *tools) {
    script_say(s, template_has(chat, "available_tools") ? TURN("available_tools") : TURN("tools"));
    if (template_has(chat, FIRST_REVISION)) {
        for (size_t i = 0; i < json_array_size(tools); i++) {
            script_say(s, i ? "\n\n" : "\n");
            script_json(s, json_array_get(tools, i), PYTHON_INDENTED);
        }
    } else {
        script_json(s, tools, PYTHON_INDENTED);
    }
    script_say(s, END);
}

// The templates leave calls to the client. These are written as the model writes them.
static void write_calls(script *s, const chat_message *m) {
    for (size_t i = 0; i < m->call_count; i++) {
        script_say(s, i ? ", {\"name\": " : "<|tool_call|>[{\"name\": ");
        python_string(&s->text, m->calls[i].name);
        script_say(s, ", \"arguments\": ");
        script_arguments(s, &m->calls[i]);
        script_say(s, i + 1 < m->call_count ? "}" : "}]");
    }
}

static void write_granite(script *s, const chat_format *chat, const dialogue *d) {
    bool first_revision = template_has(chat, FIRST_REVISION);
    bool given = dialogue_has(d, 0, ROLE_SYSTEM);
    if (d->thinking && (given || d->tools))
        script_fail(
            s, WASTE_UNSUPPORTED,
            "the Granite chat format cannot express thinking with tools or a system message");
    if (!first_revision && given) script_say(s, TURN("system") "$" END, d->messages[0].text);
    if (!first_revision && !given) write_default_system(s, chat, d);
    if (d->tools) write_tools(s, chat, d->tools);
    for (size_t at = given && !first_revision; at < d->count; at++) {
        const chat_message *m = &d->messages[at];
        bool renamed = first_revision && m->role == ROLE_TOOL;
        script_say(s, TURN("$") "$", renamed ? span_of("tool_response") : role_name(m->role),
                   m->text);
        write_calls(s, m);
        script_say(s, END);
    }
    script_say(s, TURN("assistant"));
}

// Granite 3.1 opens its calls so, though its prompt asks for the control token.
#define SPELLED_CALL_OPEN "<tool_call>"

#define GRANITE_SYNTAX                                                                             \
    .tokens = {[CALL_OPEN] = "<|tool_call|>"}, .pads = true, .read_call = paired_read_json_call,   \
    PAIRED_SYNTAX

static const reply_syntax tagged = {GRANITE_SYNTAX, .spelled = {"<think>", "</think>", "<response>",
                                                                "</response>", SPELLED_CALL_OPEN}};
static const reply_syntax worded = {
    GRANITE_SYNTAX,
    .spelled = {"Here is my thought process:", "", "Here is my response:", "", SPELLED_CALL_OPEN}};

#define GRANITE(extra_features)                                                                    \
    .name = "Granite", .tokens = {"<|start_of_role|>", "<|end_of_role|>", "<|tool_call|>"},        \
    .features = HAS_TOOLS | HAS_CALLS | (extra_features), .ends = {"<|end_of_text|>"},             \
    .write = write_granite
#define DATED "\" + strftime_now('%B %d, %Y') + \"", "You are Granite"

const chat_style granite_styles[] = {
    {GRANITE(HAS_THINKING), .phrases = {DATED, "elif thinking %}", "<response></response>"},
     .syntax = &tagged},
    {GRANITE(HAS_THINKING), .phrases = {DATED, "elif thinking %}", "Here is my response:"},
     .syntax = &worded},
    {GRANITE(0), .phrases = {DATED, "elif tools %}"}, .syntax = &tagged},
    {GRANITE(0), .phrases = {FIRST_REVISION, TURN("available_tools") "\n"}, .syntax = &tagged},
    {0},
};
