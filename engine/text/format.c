// Holds a request to what its format can express, then has the format write it.
#include "text/format.h"

static const char *beyond_message(unsigned features, const chat_message *m) {
    if (m->image_parts && !(features & HAS_IMAGES)) return "images";
    if ((m->call_count || m->role == ROLE_TOOL) && !(features & HAS_CALLS))
        return "tool calls or their results";
    // A result's name only repeats that of its call.
    if (m->name.size && m->role != ROLE_TOOL && !(features & HAS_NAMES)) return "a message's name";
    if (m->tools && !(features & HAS_LATER_TOOLS)) return "tools that a message adds";
    if (m->role == ROLE_SYSTEM && m->index && features & ONE_SYSTEM_MESSAGE)
        return "a system message that is not the first";
    return NULL;
}

static const char *beyond_request(unsigned features, const dialogue *d, size_t image_count) {
    if (image_count && !(features & HAS_IMAGES)) return "images";
    if (d->tools && !(features & HAS_TOOLS)) return "tools";
    if (d->choice && !(features & HAS_TOOL_CHOICE)) return "a tool_choice that forces a call";
    if (d->thinking && !(features & HAS_THINKING)) return "thinking";
    return NULL;
}

static void check_features(script *s, const chat_format *chat, const dialogue *d) {
    const char *name = chat->style->name, *what = beyond_request(chat->features, d, s->image_count);
    if (what) script_fail(s, WASTE_UNSUPPORTED, "the %s chat format cannot express %s", name, what);
    for (const chat_message *m = d->messages; m < d->messages + d->count; m++)
        if ((what = beyond_message(chat->features, m)))
            script_fail(s, WASTE_UNSUPPORTED, "messages[%zu]: the %s chat format cannot express %s",
                        m->number, name, what);
}

static void check_effort(script *s, const chat_style *style, const char *effort) {
    const char *const *levels = style->efforts;
    for (const char *const *level = levels; *level; level++)
        if (strcmp(*level, effort) == 0) return;
    if (*levels)
        script_fail(s, WASTE_INVALID, "thinking must be true, false, %s, %s or %s for this model",
                    levels[0], levels[1], levels[2]);
    else if (style != declared_styles)  // whose levels are the model's own business
        script_fail(s, WASTE_INVALID,
                    "thinking must be true or false: the %s format has no efforts", style->name);
}

void chat_write(script *s, const chat_format *chat, dialogue *d) {
    // A model that is not told of the tools calls none.
    if (d->choice == CHOICE_NONE && !(chat->features & HAS_TOOL_CHOICE)) {
        d->tools = NULL;
        d->choice = CHOICE_AUTO;
    }
    check_features(s, chat, d);
    if (d->effort)
        check_effort(s, chat->style, d->effort);
    else if (d->thinking)
        d->effort = chat->style->default_effort;
    // Once every image has its part, a placeholder is just text that a user wrote.
    s->placeholders = d->image_parts < s->image_count;
    if (!s->failed) chat->style->write(s, chat, d);
}
