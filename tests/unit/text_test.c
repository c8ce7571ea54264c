// What the Python tests cannot send: bytes that are not UTF-8, and files damaged at random.
#include "base/numbers.h"
#include "check.h"
#include "store/side_file.h"
#include "text/bpe/bpe.h"

enum { VOCABULARY = 420 };

static waste_error error;

static void refuses_invalid_text(const char *folder) {
    tokenizer *t = tokenizer_open(folder, VOCABULARY, &error);
    CHECK(t);
    static const char *const faults[] = {"\xFF", "\xC0\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80",
                                         "\xE4\xB8"};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        buffer text = {0}, ids = {0};
        buffer_format(&text, "123456789%s", faults[i]);
        CHECK(!tokenizer_encode(t, (waste_bytes){text.data, text.size}, false, &ids, &error));
        CHECK(error.status == WASTE_BAD_INPUT && strstr(error.message, "UTF-8 at byte 9"));
        buffer_free(&text);
        buffer_free(&ids);
    }
    buffer text = {0};
    tokenizer_decode(t, (int32_t[]){0xE4, 0xB8, 0xAD, VOCABULARY - 1, 0xE4, 0xB8}, 6, &text);
    CHECK(span_is(span_of_buffer(&text), "中\xEF\xBF\xBD"));
    CHECK(tokenizer_is_control(t, VOCABULARY - 1) && !tokenizer_is_control(t, 'a'));
    buffer_free(&text);
    tokenizer_close(t);
}

typedef bool file_loader(tokenizer *t, const char *folder, span file, waste_error *error);

static bool loads(file_loader *load, const char *folder, const buffer *file) {
    tokenizer *t = calloc(1, sizeof *t);
    CHECK(t && vocabulary_init(&t->words, VOCABULARY, &error));
    bool ok = load(t, folder, span_of_buffer(file), &error);
    CHECK(ok || error.status == WASTE_DAMAGED || error.status == WASTE_UNSUPPORTED);
    buffer ids = {0};
    const char sample[] = "What is the capital of 中文?";
    if (ok) CHECK(tokenizer_encode(t, (waste_bytes){sample, sizeof sample}, true, &ids, &error));
    buffer_free(&ids);
    tokenizer_close(t);
    return ok;
}

static void survives_damage(file_loader *load, const char *folder, const char *name) {
    buffer whole = {0};
    CHECK(side_file_read(folder, name, &whole, &error) && loads(load, folder, &whole));
    static const char bytes[] = "\"\\{}[],: u\n\xC4\xF0=-9";
    for (int round = 0; round < 400; round++) {
        buffer damaged = {0};
        int at = random_below((int)whole.size - 16);
        bool cut = round % 4 == 0;
        buffer_append(&damaged, whole.data, cut ? (size_t)at : whole.size);
        if (!cut) damaged.data[at] = bytes[random_below(sizeof bytes)];
        CHECK(!loads(load, folder, &damaged) || !cut);
        buffer_free(&damaged);
    }
    buffer_free(&whole);
}

int main(void) {
    const char *models = getenv("WASTE_TEST_MODELS");
    CHECK(models);
    buffer json = {0}, ranks = {0};
    buffer_format(&json, "%s/llama", models);
    buffer_format(&ranks, "%s/kimi-linear", models);
    refuses_invalid_text(json.data);
    survives_damage(tokenizer_load_json, json.data, "tokenizer.json");
    survives_damage(tokenizer_load_ranks, ranks.data, "tiktoken.model");
    buffer_free(&json);
    buffer_free(&ranks);
    return 0;
}
