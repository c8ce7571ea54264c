// Formats with turns and nothing more: plain ChatML, as SmolLM2 has it, and OLMoE's.
#include "text/format.h"

static const reply_syntax only_text = {PAIRED_SYNTAX};

static span chatml_default_system(const chat_format *chat) {
    return template_between(chat, "<|im_start|>system\n", "<|im_end|>");
}

static bool is_word_byte(char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || byte == '_';
}

static bool has_only_chatml_words(span text) {
    span known =
        span_of("for endfor in if endif and not is defined set false loop first message "
                "messages role content system assistant im_start im_end add_generation_prompt");
    for (size_t at = 0; at < text.size; at++) {
        span word = {text.data + at, 0};
        for (; at < text.size && is_word_byte(text.data[at]); at++) word.size++;
        bool found = !word.size;
        for (span rest = known; rest.size && !found;)
            found = span_equal(word, span_cut(&rest, " "));
        if (!found) return false;
    }
    return true;
}

// Many formats build on ChatML. The plain one has no other logic or text than a default system
// prompt.
static bool is_plain_chatml(const chat_format *chat) {
    span whole = span_of_buffer(&chat->template), system = chatml_default_system(chat);
    size_t start = system.size ? (size_t)(system.data - whole.data) : 0;
    return has_only_chatml_words((span){whole.data, start}) &&
           has_only_chatml_words(span_from(whole, start + system.size));
}

static void write_chatml(script *s, const chat_format *chat, const dialogue *d) {
    span system = chatml_default_system(chat);
    if (system.size && !dialogue_has(d, 0, ROLE_SYSTEM))
        script_say(s, "<|im_start|>system\n$<|im_end|>\n", system);
    for (const chat_message *m = d->messages; m < d->messages + d->count; m++)
        script_say(s, "<|im_start|>$\n$<|im_end|>\n", role_name(m->role), m->text);
    script_say(s, "<|im_start|>assistant\n");
}

// Its role markers are ordinary text, even to the model.
static void write_olmoe(script *s, const chat_format *chat, const dialogue *d) {
    script_markup(s, chat_named_token(chat, "bos_token"));
    for (const chat_message *m = d->messages; m < d->messages + d->count; m++) {
        script_say(s, "<|$|>\n$", role_name(m->role), m->text);
        if (m->role == ROLE_ASSISTANT) script_markup(s, chat_named_token(chat, "eos_token"));
        script_say(s, "\n");
    }
    script_say(s, "<|assistant|>\n");
}

// Zephyr's format looks the same, but ends every turn with the end token.
#define OLMOE(user_turn_end)                                                                       \
    {                                                                                              \
        .name = "OLMoE",                                                                           \
        .phrases = {"{{ bos_token }}", "'<|system|>\n' + message['content']" user_turn_end,        \
                    "'<|user|>\n' + message['content']" user_turn_end,                             \
                    "message['content'] + eos_token"},                                             \
        .write = write_olmoe, .syntax = &only_text                                                 \
    }

const chat_style simple_styles[] = {
    {.name = "ChatML",
     .tokens = {"<|im_start|>", "<|im_end|>"},
     .phrases = {"<|im_start|>assistant\n", "<|im_end|>"},
     .accepts = is_plain_chatml,
     .ends = {"<|im_end|>"},
     .write = write_chatml,
     .syntax = &only_text},
    OLMOE(" }}"),
    OLMOE(" + '\n' }}"),
    {0},
};
