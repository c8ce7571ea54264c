// Mutates an input as a tree, since nearly every change to its bytes would end in a syntax error.
// New keys and strings come from the target's list of words, which seeds.py takes from the source.
#include "base/hash.h"
#include "fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);

static uint64_t random_state;

static size_t below(size_t limit) {
    random_state = hash_word(random_state, 1);
    return limit ? random_state % limit : 0;
}

#define ONE_OF(array) ((array)[below(COUNT_OF(array))])

static const char *any_word(void) {
    static json_t *words;
    if (!words) REQUIRE(words = json_load_file(seeds_path("words", target->name), 0, NULL));
    return json_string_value(json_array_get(words, below(json_array_size(words))));
}

static size_t child_count(const json_t *value) {
    return json_array_size(value) + json_object_size(value);
}

// Gives a child of an array or an object, and its key or position as text.
static json_t *any_child(const json_t *parent, char key[static 256]) {
    size_t index = below(child_count(parent));
    snprintf(key, 256, "%zu", index);
    if (json_is_array(parent)) return json_array_get(parent, index);
    void *member = json_object_iter((json_t *)parent);
    while (index--) member = json_object_iter_next((json_t *)parent, member);
    snprintf(key, 256, "%s", json_object_iter_key(member));
    return json_object_iter_value(member);
}

static json_t *any_part(json_t *value) {
    char key[256];
    while (child_count(value) && below(4)) value = any_child(value, key);
    return value;
}

static json_t *changed_integer(uint64_t old) {
    static const int bits[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  10,
                               12, 15, 16, 20, 24, 30, 31, 32, 62, 63};
    uint64_t power = (uint64_t)1 << ONE_OF(bits);
    const uint64_t choices[] = {old + 1,     old - 1,   old * 2,    old / 2,       old + power,
                                old ^ power, power,     power - 1,  -power,        old - power,
                                0,           below(10), below(512), below(1 << 16)};
    return json_integer((json_int_t)ONE_OF(choices));
}

static json_t *any_real(void) {
    static const double reals[] = {0,    0.5,  -0.5,  1,      1.5,  0.1,   1e-7,   1e-18,
                                   1e18, 1e19, 1e-45, 1e-300, 1e39, 1e308, -1e308, 0x1p63};
    return json_real(ONE_OF(reals));
}

// Inserts a word, repeats a stretch, or leaves it to libFuzzer, which knows what has been compared.
static json_t *changed_string(span old) {
    enum { ROOM = 64 };
    buffer text = {0};
    size_t at = below(old.size + 1), way = below(8), stretch = below(MIN(at, 8) + 1);
    buffer_append(&text, old.data, at);
    if (way < 3) buffer_append_text(&text, any_word());
    for (size_t copies = way == 3 ? 1 << below(8) : 0; copies; copies--)
        buffer_append(&text, old.data + at - stretch, stretch);
    buffer_append(&text, old.data + at, old.size - at);
    if (way > 3) {
        buffer_extend(&text, ROOM);
        text.size = LLVMFuzzerMutate((uint8_t *)text.data, old.size, old.size + ROOM);
    }
    json_t *string = json_stringn(text.data, text.size);
    for (size_t i = 0; !string && i < text.size; i++) text.data[i] &= 0x7F;
    if (!string) string = json_stringn(text.data, text.size);
    buffer_free(&text);
    return string;
}

static json_t *any_value(json_t *input) {
    switch (below(12)) {
    case 0: return json_null();
    case 1: return json_boolean(below(2));
    case 2: return any_real();
    case 3: return below(2) ? json_array() : json_object();
    case 4:
    case 5: return json_string(any_word());
    case 6:
    case 7: return changed_integer(0);
    case 8: return json_pack("[o]", any_value(input));
    case 9: return json_pack("{so}", any_word(), any_value(input));
    default: return json_deep_copy(any_part(input));
    }
}

static json_t *changed(json_t *value, json_t *input);

static void change_child(json_t *parent, json_t *input) {
    char key[256];
    json_t *child = any_child(parent, key);
    size_t index = (size_t)atoi(key);
    bool removes = below(12) == 0;
    if (parent == input && strcmp(key, "model") == 0) return;  // the seeds have every model
    if (json_is_object(parent))
        removes ? json_object_del(parent, key)
                : json_object_set_new(parent, key, changed(child, input));
    else
        removes ? json_array_remove(parent, index)
                : json_array_set_new(parent, index, changed(child, input));
}

static void add_child(json_t *parent, json_t *input) {
    char key[256];
    json_t *child =
        child_count(parent) && below(2) ? changed(any_child(parent, key), input) : any_value(input);
    json_t *copy = json_deep_copy(child);
    json_decref(child);
    if (json_is_object(parent))
        json_object_set_new(parent, any_word(), copy);
    else
        json_array_insert_new(parent, below(json_array_size(parent) + 1), copy);
}

// Gives a new reference. Arrays and objects are mostly changed in place.
static json_t *changed(json_t *value, json_t *input) {
    if (json_is_object(value) || json_is_array(value)) {
        if (below(24) == 0) return any_value(input);
        (child_count(value) && below(5) ? change_child : add_child)(value, input);
        return json_incref(value);
    }
    if (below(6) == 0 || json_is_null(value)) return any_value(input);
    if (json_is_integer(value)) return changed_integer((uint64_t)json_integer_value(value));
    if (json_is_string(value)) return changed_string(span_of_json(value));
    return json_is_real(value) ? any_real() : json_boolean(json_is_false(value));
}

// Extends a patch to some part of what it patches.
static void patch_further(json_t *patch, const json_t *original, json_t *input) {
    char key[256];
    const json_t *part = any_child(original, key);
    if (child_count(part) && below(10)) {
        if (!json_is_object(json_object_get(patch, key)))
            json_object_set_new(patch, key, json_object());
        json_t *inner = json_object_get(patch, key);
        if (json_is_object(part) && below(8) == 0)
            json_object_set_new(inner, any_word(), any_value(input));
        else
            patch_further(inner, part, input);
        return;
    }
    json_t *copy = json_deep_copy(part);
    json_object_set_new(patch, key, below(10) ? changed(copy, input) : json_null());
    json_decref(copy);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    random_state = seed;
    json_t *input = json_loadb((const char *)data, size, JSON_ALLOW_NUL, NULL);
    if (!json_object_size(input)) return json_decref(input), LLVMFuzzerMutate(data, size, most);
    const json_t *original = target->original ? target->original(input) : NULL;
    if (original && below(3)) {
        patch_further(input, original, input);
    } else {
        for (size_t count = 1 + below(2); count && json_object_size(input); count--)
            change_child(input, input);
    }
    buffer text = text_of(input);
    if (text.size <= most) memcpy(data, text.data, size = text.size);
    buffer_free(&text);
    json_decref(input);
    return size;
}
