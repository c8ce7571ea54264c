#include "cli/serve/question.h"

#include <string.h>

#include "base/numbers.h"
#include "cli/core/crypto.h"

// The fields that become options, which SQL checks. No other field reaches it.
static const struct {
    const char *field, *option;
    bool is_for_chat;
} PASSED_ON[] = {
    {"max_tokens", "max_tokens", false},
    {"max_completion_tokens", "max_tokens", false},
    {"temperature", "temperature", false},
    {"top_p", "top_p", false},
    {"top_k", "top_k", false},
    {"min_p", "min_p", false},
    {"seed", "seed", false},
    {"stop", "stop", false},
    {"response_format", "response_format", false},
    {"messages", "messages", true},
    {"tools", "tools", true},
    {"tool_choice", "tool_choice", true},
    {"reasoning_effort", "thinking", true},
};

// Fields that would change the answer, each with the value that does nothing.
static const struct {
    const char *field;
    double harmless;
} UNSUPPORTED[] = {
    {"n", 1},          {"best_of", 1},          {"logprobs", 0},          {"top_logprobs", 0},
    {"logit_bias", 0}, {"presence_penalty", 0}, {"frequency_penalty", 0}, {"repetition_penalty", 1},
    {"echo", 0},       {"suffix", 0},           {"functions", 0},         {"audio", 0},
};

enum { DEFAULT_COMPLETION_TOKENS = 16 };  // as at OpenAI

// Null means the same as left out.
static json_t *field(const json_t *object, const char *name) {
    json_t *found = json_object_get(object, name);
    return json_is_null(found) ? NULL : found;
}

static bool is_string(const json_t *given, const char *text) {
    return json_is_string(given) && strcmp(json_string_value(given), text) == 0;
}

static bool is_harmless(const json_t *given, double harmless) {
    if (json_is_number(given)) return json_number_value(given) == harmless;
    return !json_is_true(given) && !json_object_size(given) && !json_array_size(given) &&
           !json_string_length(given);
}

static bool read_flag(const json_t *object, const char *name, bool *flag, waste_error *error) {
    const json_t *found = field(object, name);
    if (found) *flag = json_is_true(found);
    return !found || json_is_boolean(found) ||
           fail(error, WASTE_INVALID, "\"%s\" must be true or false", name);
}

// ---- Images ----

static bool decode_data_url(const json_t *url, buffer *image, waste_error *error) {
    static const char MARK[] = ";base64,";
    const char *text = json_string_value(url);
    const char *mark = text && strncmp(text, "data:", 5) == 0 ? strstr(text, MARK) : NULL;
    if (!mark)
        return fail(error, WASTE_INVALID,
                    "an image must be a data URL in base64; the server opens no other URL or path");
    const char *digits = mark + strlen(MARK), *end = text + json_string_length(url);
    unsigned char *room = buffer_extend(image, (size_t)(end - digits));
    if (!room) return fail_memory(error);
    int size = crypto.EVP_DecodeBlock(room, (const unsigned char *)digits, (int)(end - digits));
    if (size <= 0) return fail(error, WASTE_INVALID, "an image's base64 is malformed");
    buffer_truncate(image, (size_t)size - (end[-1] == '=') - (end[-2] == '='));
    return true;
}

// Leaves only the part's type, which marks the image's place.
static bool take_image(question *q, json_t *part, waste_error *error) {
    const json_t *type = field(part, "type"), *source = field(part, "image_url");
    if (!is_string(type, "image_url") && !is_string(type, "image")) return true;
    buffer *image = prompt_new_image(&q->prompt, error);
    bool ok = image &&
              decode_data_url(json_is_object(source) ? field(source, "url") : source, image, error);
    json_object_del(part, "image_url");
    return ok;
}

// ---- The two kinds of request ----

static bool read_chat(question *q, const json_t *body, waste_error *error) {
    const json_t *messages = field(body, "messages");
    if (!json_array_size(messages))
        return fail(error, WASTE_INVALID, "\"messages\" must be an array that is not empty");
    for (size_t m = 0; m < json_array_size(messages); m++) {
        const json_t *parts = field(json_array_get(messages, m), "content");
        for (size_t p = 0; p < json_array_size(parts); p++)
            if (!take_image(q, json_array_get(parts, p), error))
                return fail_within(error, "messages[%zu]", m);
    }
    if (is_string(field(body, "reasoning_effort"), "none"))
        json_object_set(q->options, "thinking", json_false());
    bool calls_in_parallel = true;
    bool ok = read_flag(body, "parallel_tool_calls", &calls_in_parallel, error);
    q->wants_one_call = !calls_in_parallel;
    return ok;
}

static bool read_completion(question *q, const json_t *body, waste_error *error) {
    const json_t *text = field(body, "prompt");
    if (json_array_size(text) == 1) text = json_array_get(text, 0);
    if (!json_is_string(text))
        return fail(error, WASTE_INVALID,
                    "\"prompt\" must be one string; send several as concurrent requests");
    buffer_append(&q->prompt.text, json_string_value(text), json_string_length(text));
    json_object_del(q->options, "thinking");
    json_t *defaults = json_pack("{sbsi}", "raw", true, "max_tokens", DEFAULT_COMPLETION_TOKENS);
    bool ok = json_object_update_missing(q->options, defaults) == 0 && !q->prompt.text.failed;
    json_decref(defaults);
    return ok || fail_memory(error);
}

static bool read_options(question *q, const json_t *body, waste_error *error) {
    for (size_t i = 0; i < COUNT_OF(UNSUPPORTED); i++)
        if (!is_harmless(field(body, UNSUPPORTED[i].field), UNSUPPORTED[i].harmless))
            return fail(error, WASTE_UNSUPPORTED, "\"%s\" is not supported", UNSUPPORTED[i].field);
    // SQL would derive a seed from the prompt, but a client that asks again wants another answer.
    uint32_t seed;
    sqlite3_randomness(sizeof seed, &seed);
    bool ok = json_object_set_new(q->options, "seed", json_integer(seed)) == 0;
    for (size_t i = 0; ok && i < COUNT_OF(PASSED_ON); i++) {
        json_t *given = field(body, PASSED_ON[i].field);
        if (given && (q->is_chat || !PASSED_ON[i].is_for_chat))
            ok = json_object_set(q->options, PASSED_ON[i].option, given) == 0;
    }
    return ok || fail_memory(error);
}

bool question_read(question *q, const buffer *body, json_t *defaults, waste_error *error) {
    q->options = json_deep_copy(defaults);
    if (!q->options || body->failed) return fail_memory(error);
    json_t *parsed = json_parse_request(body->size ? body->data : "", body->size, error);
    bool ok =
        parsed &&
        (json_is_object(parsed) || fail(error, WASTE_INVALID, "the body must be a JSON object")) &&
        read_options(q, parsed, error) && read_flag(parsed, "stream", &q->streams, error) &&
        read_flag(field(parsed, "stream_options"), "include_usage", &q->wants_usage, error) &&
        (q->is_chat ? read_chat : read_completion)(q, parsed, error);
    json_decref(parsed);
    return ok;
}

bool question_try_other_effort(question *q) {
    // NULL leaves the effort to the model.
    static const char *const NEXT_BEST[][2] = {{"minimal", "low"}, {"low", NULL},
                                               {"medium", "high"}, {"high", NULL},
                                               {"xhigh", "max"},   {"max", "high"}};
    for (size_t i = 0; i < COUNT_OF(NEXT_BEST); i++) {
        if (!is_string(field(q->options, "thinking"), NEXT_BEST[i][0])) continue;
        const char *other = NEXT_BEST[i][1];
        return !json_object_set_new(q->options, "thinking",
                                    other ? json_string(other) : json_true());
    }
    return false;
}

void question_free(question *q) {
    prompt_free(&q->prompt);
    json_decref(q->options);
    q->options = NULL;
}
