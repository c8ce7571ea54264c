// The tokenizer.json of Hugging Face's `tokenizers`, as far as byte-level BPE goes.
#include "base/numbers.h"
#include "store/side_file.h"
#include "text/bpe/bpe.h"
#include "text/bpe/tables.h"

static const char gpt2_pattern[] =
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";

typedef struct {
    tokenizer *t;
    bool byte_level;  // the pre-tokenizers so far include ByteLevel
    waste_error *error;
} loader;

typedef bool step_reader(loader *l, const json_t *step);

static bool is_type(const json_t *step, const char *type) {
    return span_is(span_member(step, "type"), type);
}

static bool refuse_type(loader *l, const json_t *step) {
    return fail(l->error, WASTE_UNSUPPORTED, "'%.*s' is not implemented",
                SPAN_QUOTED(span_member(step, "type")));
}

// For a setting that must be missing, null, false, zero or empty.
static bool refuse_if_set(loader *l, const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    bool set = json_is_true(value) || json_string_length(value) || json_number_value(value) != 0;
    return !set || fail(l->error, WASTE_UNSUPPORTED, "'%s' is not implemented", key);
}

// Reads a part that is one step, a Sequence of them under `list`, or null.
static bool read_steps(loader *l, const json_t *file, const char *part, const char *list,
                       step_reader *read) {
    const json_t *whole = json_object_get(file, part), *step;
    if (!whole || json_is_null(whole)) return true;
    bool ok = is_type(whole, "Sequence") || read(l, whole);
    size_t index;
    json_array_foreach(json_object_get(whole, list), index, step) ok = ok && read(l, step);
    return ok || fail_within(l->error, "%s", part);
}

static bool read_normalizer(loader *l, const json_t *step) {
    l->t->composes = true;
    return is_type(step, "NFC") || refuse_type(l, step);
}

static bool read_split(loader *l, const json_t *step) {
    span behavior = span_member(step, "behavior");
    span source = span_member(json_object_get(step, "pattern"), "Regex");
    if (!span_is(behavior, "Isolated"))
        return fail(l->error, WASTE_UNSUPPORTED, "the Split behavior '%.*s' is not implemented",
                    SPAN_QUOTED(behavior));
    if (!source.size)
        return fail(l->error, WASTE_UNSUPPORTED, "a Split without a Regex is not implemented");
    return tokenizer_add_pattern(l->t, source, l->error);
}

static bool read_pre_tokenizer(loader *l, const json_t *step) {
    if (l->byte_level)
        return fail(l->error, WASTE_UNSUPPORTED, "a step after ByteLevel is not implemented");
    if (is_type(step, "Split")) return read_split(l, step);
    if (is_type(step, "Digits")) {
        bool singly = json_is_true(json_object_get(step, "individual_digits"));
        return tokenizer_add_pattern(l->t, span_of(singly ? "\\p{N}" : "\\p{N}+"), l->error);
    }
    if (!is_type(step, "ByteLevel")) return refuse_type(l, step);
    l->byte_level = true;
    return refuse_if_set(l, step, "add_prefix_space") &&
           (json_is_false(json_object_get(step, "use_regex")) ||
            tokenizer_add_pattern(l->t, span_of(gpt2_pattern), l->error));
}

static bool read_decoder(loader *l, const json_t *step) {
    return is_type(step, "ByteLevel") || refuse_type(l, step);
}

// Only a token before the text matters: a prompt is there to be continued.
static bool read_post_processor(loader *l, const json_t *step) {
    if (!is_type(step, "TemplateProcessing")) return read_decoder(l, step);
    const json_t *first = json_array_get(json_object_get(step, "single"), 0);
    span name = span_member(json_object_get(first, "SpecialToken"), "id");
    const json_t *token = json_object_get(json_object_get(step, "special_tokens"), name.data);
    l->t->start_id = side_file_id(json_array_get(json_object_get(token, "ids"), 0));
    return l->t->start_id < l->t->words.size ||
           fail(l->error, WASTE_DAMAGED, "its first token is outside the model's vocabulary");
}

static bool read_model(loader *l, const json_t *model) {
    if (json_object_get(model, "type") && !is_type(model, "BPE")) return refuse_type(l, model);
    l->t->whole_pieces = json_is_true(json_object_get(model, "ignore_merges"));
    return refuse_if_set(l, model, "dropout") && refuse_if_set(l, model, "byte_fallback") &&
           refuse_if_set(l, model, "continuing_subword_prefix") &&
           refuse_if_set(l, model, "end_of_word_suffix");
}

// Publishers leave `special` off tokens such as <think> so that decoding keeps them. They carry
// structure all the same, unlike an added word or run of spaces.
static bool is_control(const json_t *token) {
    span text = span_member(token, "content");
    return json_is_true(json_object_get(token, "special")) ||
           (text.size > 2 && strchr("<[|", text.data[0]) &&
            strchr(">]|", text.data[text.size - 1]));
}

static bool read_added_tokens(loader *l, const json_t *tokens) {
    size_t index;
    const json_t *token;
    json_array_foreach(tokens, index, token) {
        span text = span_member(token, "content");
        if (!refuse_if_set(l, token, "lstrip") || !refuse_if_set(l, token, "rstrip") ||
            !refuse_if_set(l, token, "single_word") ||
            !vocabulary_set(&l->t->words, side_file_id(json_object_get(token, "id")), text,
                            is_control(token) ? TOKEN_CONTROL : TOKEN_WORD, l->error))
            return fail_within(l->error, "added token '%.*s'", SPAN_QUOTED(text));
    }
    return true;
}

static bool read_settings(loader *l, const json_t *file) {
    return (read_model(l, json_object_get(file, "model")) || fail_within(l->error, "model")) &&
           read_steps(l, file, "normalizer", "normalizers", read_normalizer) &&
           read_steps(l, file, "pre_tokenizer", "pretokenizers", read_pre_tokenizer) &&
           read_steps(l, file, "decoder", "decoders", read_decoder) &&
           read_steps(l, file, "post_processor", "processors", read_post_processor) &&
           (l->byte_level || fail(l->error, WASTE_UNSUPPORTED,
                                  "only BPE with a ByteLevel pre_tokenizer is implemented"));
}

// `tokenizers` would put the unknown token for a byte that has none.
static bool check_unknown_unused(loader *l, const json_t *model) {
    for (int byte = 0; byte < 256; byte++)
        if (l->t->words.byte_ids[byte] < 0) return refuse_if_set(l, model, "unk_token");
    return true;
}

bool tokenizer_load_json(tokenizer *t, const char *folder, span file, waste_error *error) {
    (void)folder;
    loader l = {t, false, error};
    bpe_tables tables;
    json_t *rest = bpe_tables_cut(file, &tables, error);
    bool ok = rest && read_settings(&l, rest) && bpe_tables_read_vocab(&tables, &t->words, error) &&
              vocabulary_index(&t->words, error) &&
              bpe_tables_read_merges(&tables, &t->words, error) &&
              check_unknown_unused(&l, json_object_get(rest, "model")) &&
              read_added_tokens(&l, json_object_get(rest, "added_tokens"));
    json_decref(rest);
    return ok;
}
