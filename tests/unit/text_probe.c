// Lets the Python tests reach what SQL does not show: a prompt's ids and segments, and a reply
// parsed from chosen ids. Reads a request from each line of its input, and answers each with a
// line.
//
//     text_probe FOLDER VOCABULARY_SIZE
#include <time.h>

#include "check.h"
#include "store/side_file.h"
#include "text/format.h"

enum { MAX_IMAGES = 8 };

static tokenizer *words;
static chat_format *chat;
static waste_error error;
static clock_t opening;

static json_t *text_value(waste_bytes text) {
    json_t *value = json_stringn(span_of_bytes(text).data, text.size);
    CHECK(value);  // valid UTF-8
    return value;
}

static json_t *id_list(const void *ids, size_t size) {
    json_t *list = json_array();
    for (size_t i = 0; i < size / sizeof(int32_t); i++)
        json_array_append_new(list, json_integer(((const int32_t *)ids)[i]));
    return list;
}

static waste_bytes bytes_at(const json_t *request, const char *key) {
    span text = span_member(request, key);
    return (waste_bytes){text.data, text.size};
}

static conversation conversation_of(const json_t *request) {
    static chat_image images[MAX_IMAGES];
    json_t *list = json_object_get(request, "images"), *thinking;
    CHECK(json_array_size(list) <= MAX_IMAGES);
    for (size_t i = 0; i < json_array_size(list); i++)
        CHECK(!json_unpack(json_array_get(list, i), "[iii]", &images[i].width, &images[i].height,
                           &images[i].positions));
    thinking = json_object_get(request, "thinking");
    return (conversation){json_object_get(request, "messages"),
                          json_object_get(request, "tools"),
                          json_object_get(request, "tool_choice"),
                          json_object_get(request, "response_format"),
                          json_is_true(thinking) || json_is_string(thinking),
                          json_string_value(thinking),
                          images,
                          json_array_size(list),
                          .context = INT32_MAX};
}

static json_t *encode(const json_t *request) {
    buffer ids = {0};
    bool markup = json_is_true(json_object_get(request, "markup"));
    bool ok = tokenizer_encode(words, bytes_at(request, "text"), markup, &ids, &error);
    json_t *answer = ok ? id_list(ids.data, ids.size) : NULL;
    buffer_free(&ids);
    return answer;
}

// The CPU seconds that opening took, and that encoding takes.
static json_t *measure(const json_t *request) {
    buffer ids = {0};
    clock_t start = clock();
    CHECK(tokenizer_encode(words, bytes_at(request, "text"), false, &ids, &error));
    buffer_free(&ids);
    return json_pack("[ff]", (double)opening / CLOCKS_PER_SEC,
                     (double)(clock() - start) / CLOCKS_PER_SEC);
}

static json_t *render(const json_t *request) {
    conversation talk = conversation_of(request);
    prompt_tokens prompt;
    bool ok = talk.messages ? chat_render(chat, &talk, &prompt, &error)
                            : chat_render_raw(chat, bytes_at(request, "text"), talk.images,
                                              talk.image_count, &prompt, &error);
    json_t *answer = NULL;
    if (ok) {
        buffer text = {0};
        tokenizer_decode(words, (const int32_t *)prompt.ids.data, prompt.ids.size / 4, &text);
        answer = json_pack("{so so sI s[]}", "ids", id_list(prompt.ids.data, prompt.ids.size),
                           "text", text_value((waste_bytes){text.data, text.size}), "stable",
                           (json_int_t)prompt.stable, "image_starts");
        for (size_t i = 0; i < prompt.image_starts.size / sizeof(size_t); i++)
            json_array_append_new(
                json_object_get(answer, "image_starts"),
                json_integer((json_int_t)((size_t *)prompt.image_starts.data)[i]));
        buffer_free(&text);
    }
    prompt_tokens_free(&prompt);
    return answer;
}

// Straight from the style's writer, so with no default effort, as Moonshot's encoder has it.
static json_t *segments(const json_t *request) {
    conversation talk = conversation_of(request);
    script s = script_start(words, talk.images, talk.image_count, &error);
    dialogue d;
    CHECK(dialogue_read(&d, &talk, &error));
    s.placeholders = d.image_parts < s.image_count;
    chat->style->write(&s, chat, &d);
    CHECK(script_finish(&s));
    json_t *list = json_array();
    const script_segment *all = (const script_segment *)s.segments.data;
    for (size_t i = 0, start = 0; i < s.segments.size / sizeof *all; start = all[i++].end)
        json_array_append_new(
            list, json_pack("[s%b]", s.text.data + start, all[i].end - start, all[i].id >= 0));
    script_free(&s);
    dialogue_free(&d);
    return list;
}

// Checks on the way that a channel only ever grows, by whole characters.
static void follow(const reply_parser *reply, json_t *seen[2]) {
    for (int channel = 0; channel < 2; channel++) {
        json_t *now = text_value(reply_channel(reply, (waste_channel)channel));
        CHECK(span_starts(span_of_json(now), span_of_json(seen[channel])));
        json_decref(seen[channel]);
        seen[channel] = now;
    }
}

static json_t *parse(const json_t *request) {
    conversation talk = conversation_of(request);
    const json_t *ids = json_object_get(request, "ids");
    reply_parser *reply =
        reply_new(chat, talk.messages ? &talk : NULL, json_object_get(request, "stop"));
    json_t *seen[2] = {0};
    size_t taken = 0;
    while (taken < json_array_size(ids) &&
           reply_push(reply, (int32_t)json_integer_value(json_array_get(ids, taken)))) {
        taken++;
        follow(reply, seen);
    }
    buffer lead_in = {0};
    CHECK(reply_lead_in(reply, &lead_in, &error));
    bool in_text = reply_in_text(reply);
    CHECK(reply_finish(reply, &error));
    follow(reply, seen);
    json_t *answer = json_pack("{so so ss? sI sb so}", "text", seen[WASTE_CHANNEL_TEXT],
                               "reasoning", seen[WASTE_CHANNEL_REASONING], "calls",
                               reply_tool_calls(reply), "taken", (json_int_t)taken, "in_text",
                               in_text, "lead_in", id_list(lead_in.data, lead_in.size));
    buffer_free(&lead_in);
    CHECK(answer);
    reply_free(reply);
    return answer;
}

static json_t *describe(const json_t *request) {
    (void)request;
    size_t count;
    const int32_t *ends = chat_end_ids(chat, &count);
    return json_pack("{ss? so}", "format", chat->style ? chat->style->name : NULL, "ends",
                     id_list(ends, count * sizeof *ends));
}

static json_t *answer_to(const json_t *request) {
    static const struct {
        const char *name;
        json_t *(*run)(const json_t *request);
    } verbs[] = {{"encode", encode},
                 {"render", render},
                 {"segments", segments},
                 {"parse", parse},
                 {"describe", describe},
                 {"measure", measure},
                 {0}};
    for (int i = 0; chat && verbs[i].name; i++)
        if (span_is(span_member(request, "verb"), verbs[i].name)) return verbs[i].run(request);
    return NULL;
}

int main(int count, char **arguments) {
    CHECK(count == 3);
    json_t *config;
    CHECK(side_file_json(arguments[1], "config.json", &config, &error));
    opening = clock();
    words = tokenizer_open(arguments[1], (int)strtol(arguments[2], NULL, 10), &error);
    chat = words ? chat_open(arguments[1], config, words, &error) : NULL;
    opening = clock() - opening;
    for (json_t *request;
         (request = json_loadf(stdin, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, NULL));) {
        json_t *value = answer_to(request);
        json_t *answer = value
                             ? json_pack("{so}", "value", value)
                             : json_pack("{si ss}", "status", error.status, "error", error.message);
        json_dumpf(answer, stdout, JSON_COMPACT);
        puts("");
        fflush(stdout);
        json_decref(answer);
        json_decref(request);
    }
    chat_close(chat);
    tokenizer_close(words);
    json_decref(config);
    return 0;
}
