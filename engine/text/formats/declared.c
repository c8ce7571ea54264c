// A format that a chat.json in the model's folder declares: a prefix and a suffix for each role.
#include "text/format.h"

static const reply_syntax syntax = {PAIRED_SYNTAX};

static bool has_layout(const chat_format *chat) {
    return chat->layout;
}

static span half_of(const chat_format *chat, const char *key, size_t half) {
    return span_of_json(json_array_get(json_object_get(chat->layout, key), half));
}

static int32_t first_control(const chat_format *chat, span markup) {
    size_t start;
    return tokenizer_find_control(chat->words, (waste_bytes){markup.data, markup.size}, &start);
}

// A marker that the tokenizer lacks would silently be text.
static bool check_markup(const chat_format *chat, const json_t *value, waste_error *error) {
    if (!json_is_string(value)) return fail(error, WASTE_DAMAGED, "expected a string");
    span rest = span_of_json(value);
    while ((rest = span_from(rest, span_find(rest, "<|"))).size && span_has(rest, "|>")) {
        span marker = {rest.data, span_find(rest, "|>") + 2};
        if (first_control(chat, marker) < 0)
            return fail(error, WASTE_DAMAGED, "%.*s is not a control token", SPAN_QUOTED(marker));
        rest = span_from(rest, marker.size);
    }
    return true;
}

static const struct layout_key {
    const char *name;
    bool pair, required;
} keys[] = {{"user", true, true},       {"open", false, true},    {"system", true, false},
            {"assistant", true, false}, {"think", true, false},   {"prelude", false, false},
            {"stop", false, false},     {"effort", false, false}, {0}};

static bool check_key(const chat_format *chat, const struct layout_key *key, waste_error *error) {
    const json_t *value = json_object_get(chat->layout, key->name);
    if (!value) return !key->required || fail(error, WASTE_DAMAGED, "missing");
    if (!key->pair) return check_markup(chat, value, error);
    if (json_array_size(value) != 2) return fail(error, WASTE_DAMAGED, "expected two strings");
    return check_markup(chat, json_array_get(value, 0), error) &&
           check_markup(chat, json_array_get(value, 1), error);
}

bool chat_adopt_layout(chat_format *chat, waste_error *error) {
    for (const struct layout_key *key = keys; key->name; key++)
        if (!check_key(chat, key, error)) return fail_within(error, "%s", key->name);
    span stop = span_member(chat->layout, "stop");
    chat_add_end(chat, first_control(chat, stop.size ? stop : half_of(chat, "assistant", 1)));
    if (!json_object_get(chat->layout, "think")) return true;
    chat->features |= HAS_THINKING;
    chat->markers[THINK_OPEN] = first_control(chat, half_of(chat, "think", 0));
    chat->markers[THINK_CLOSE] = first_control(chat, half_of(chat, "think", 1));
    return chat->markers[THINK_CLOSE] >= 0 ||
           fail(error, WASTE_DAMAGED, "think: its second string needs a control token");
}

static void write_alone(script *s, span markup) {
    script_break(s);
    script_markup(s, markup);
    script_break(s);
}

static void write_effort(script *s, span turn, const char *effort) {
    if (!span_has(turn, "{}"))
        script_fail(s, WASTE_INVALID, "thinking must be true or false: chat.json has no effort");
    script_markup(s, span_cut(&turn, "{}"));
    script_text(s, span_of(effort));
    script_markup(s, turn);
}

static void write_declared(script *s, const chat_format *chat, const dialogue *d) {
    write_alone(s, span_member(chat->layout, "prelude"));
    if (d->effort) write_effort(s, span_member(chat->layout, "effort"), d->effort);
    for (const chat_message *m = d->messages; m < d->messages + d->count; m++) {
        const char *role = role_name(m->role).data;
        if (!json_object_get(chat->layout, role))
            script_fail(s, WASTE_UNSUPPORTED, "messages[%zu]: chat.json has no '%s'", m->number,
                        role);
        write_alone(s, half_of(chat, role, 0));
        script_text(s, m->text);
        write_alone(s, half_of(chat, role, 1));
    }
    script_end_stable(s);
    write_alone(s, span_member(chat->layout, "open"));
    write_alone(s, half_of(chat, "think", 0));
    if (!d->thinking) write_alone(s, half_of(chat, "think", 1));
}

const chat_style declared_styles[] = {
    {.name = "declared", .accepts = has_layout, .write = write_declared, .syntax = &syntax},
    {0},
};
