// What a chat format is made of. Each file in formats/ describes one family of them.
#pragma once

#include "text/prompt/script.h"
#include "text/reading/reader.h"

// What a format can express. A request for anything else is refused.
enum {
    HAS_THINKING = 1 << 0,
    HAS_TOOLS = 1 << 1,  // their declarations
    HAS_CALLS = 1 << 2,  // with their results
    HAS_NAMES = 1 << 3,
    HAS_IMAGES = 1 << 4,
    HAS_TOOL_CHOICE = 1 << 5,
    HAS_RESPONSE_FORMAT = 1 << 6,
    HAS_LATER_TOOLS = 1 << 7,    // added by a system message
    ONE_SYSTEM_MESSAGE = 1 << 8  // and that one first
};

// Lists end at the first NULL.
typedef struct {
    const char *name;
    // A model has this style if it has all these control tokens, its template has all the phrases
    // but not the foreign one, and `accepts` agrees.
    const char *tokens[7], *phrases[5], *foreign;
    bool (*accepts)(const chat_format *chat);
    unsigned features;
    const char *efforts[4], *default_effort;
    const char *ends[3];
    void (*write)(script *s, const chat_format *chat, const dialogue *d);
    const reply_syntax *syntax;
} chat_style;

struct chat_format {
    const tokenizer *words;
    const chat_style *style;  // NULL if unknown
    waste_error refusal;      // why it is unknown
    unsigned features;
    buffer template;   // Jinja, with its escapes undone; only ever searched
    json_t *settings;  // tokenizer_config.json, or NULL
    json_t *layout;    // chat.json, or NULL
    bool is_kimi_k2;
    int32_t start_id;              // of a raw prompt, or -1
    int32_t markers[MAX_MARKERS];  // the ids of the syntax's tokens, or -1
    buffer end_ids;
};

// Each ends at a style with no name.
extern const chat_style xtml_styles[], kimi_styles[], declared_styles[], qwen_styles[],
    harmony_styles[], deepseek_styles[], granite_styles[], simple_styles[];

// Sets the style, or the refusal. False only if a file cannot be read.
bool chat_recognize(chat_format *chat, const char *folder, waste_error *error);
// Checks chat.json and takes from it what other styles state themselves.
bool chat_adopt_layout(chat_format *chat, waste_error *error);
void chat_add_end(chat_format *chat, int32_t id);

bool template_has(const chat_format *chat, const char *phrase);
// The first literal text that the template has between the two, or nothing.
span template_between(const chat_format *chat, const char *before, const char *after);
// A token that tokenizer_config.json names, such as "eos_token", or nothing.
span chat_named_token(const chat_format *chat, const char *key);

// Writes the dialogue in the model's style, unless the style cannot express it.
void chat_write(script *s, const chat_format *chat, dialogue *d);

// Templates that print today's date get this one, so that an answer does not depend on the day.
#define FIXED_DATE_ISO "2026-01-01"
#define FIXED_DATE_WORDS "January 01, 2026"
