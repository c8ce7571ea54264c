// A model's folder with some of its files changed. The others are symbolic links.
#include <dirent.h>
#include <unistd.h>

#include "../unit/scratch.h"
#include "fuzz.h"
#include "store/bytes.h"

enum { LENGTH_BYTES = 8 };

// Files that an input may add to a folder that lacks them.
static const char *const OPTIONAL[] = {"chat.json", "chat_template.jinja", "specials.json",
                                       "generation_config.json"};

static bool ends_with(const char *name, const char *end) {
    return strlen(name) >= strlen(end) && strcmp(name + strlen(name) - strlen(end), end) == 0;
}

// seeds.py has described each folder in two parts, so that no mutation goes to a file left unread.
const json_t *folder_original(const json_t *input) {
    static json_t *folders;
    const char *part = target == &tokenizer_target ? "text.json" : "weights.json";
    if (!folders) REQUIRE(folders = json_load_file(seeds_path(".", part), 0, NULL));
    return json_object_get(folders, json_string_value(json_object_get(input, "model")));
}

const char *shelf_folder(const json_t *input) {
    if (!folder_original(input)) return NULL;
    return seeds_path("shelf", json_string_value(json_object_get(input, "model")));
}

static const char *scratch_file(const char *name) {
    char path[512];
    snprintf(path, sizeof path, "model/%s", name);
    return scratch_path(path);
}

void folder_write(const char *name, const buffer *bytes) {
    remove(scratch_file(name));  // or the write would follow the link
    FILE *file = fopen(scratch_file(name), "wb");
    REQUIRE(file && (!bytes->size || fwrite(bytes->data, bytes->size, 1, file)) && !fclose(file));
}

static buffer lines_text(const json_t *lines) {
    buffer text = {0};
    for (size_t i = 0; i < json_array_size(lines); i++) {
        buffer line = text_of(json_array_get(lines, i));
        buffer_append(&text, line.data, line.size);
        buffer_append_text(&text, "\n");
        buffer_free(&line);
    }
    return text;
}

// The input's "misstated" is added to the length of the header.
static void wrap_header(const char *name, const json_t *input, buffer *header) {
    buffer old = {0}, file = {0};
    REQUIRE(read_file(scratch_file(name), &old));
    size_t data = LENGTH_BYTES + load_u64((const uint8_t *)old.data);
    uint64_t length = header->size + json_integer_value(json_object_get(input, "misstated"));
    buffer_append(&file, &length, LENGTH_BYTES);
    buffer_append(&file, header->data, header->size);
    buffer_append(&file, old.data + data, old.size - data);
    buffer_free(&old);
    buffer_free(header);
    *header = file;
}

static void patch_file(const char *name, const json_t *input) {
    const json_t *patch = json_object_get(input, name);
    if (!patch) return;
    json_t *content = patched(json_object_get(folder_original(input), name), patch);
    bool is_weights = ends_with(name, ".safetensors");
    bool is_lines = json_is_array(content) && !is_weights && !ends_with(name, ".json");
    buffer bytes = is_lines ? lines_text(content) : text_of(content);
    if (is_weights) wrap_header(name, input, &bytes);
    folder_write(name, &bytes);
    if (json_is_null(patch)) remove(scratch_file(name));
    buffer_free(&bytes);
    json_decref(content);
}

static void link_files(const char *folder) {
    nftw(scratch_path("model"), scratch_remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    DIR *listing = opendir(folder);
    REQUIRE(listing);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        char source[4096];
        snprintf(source, sizeof source, "%s/%s", folder, entry->d_name);
        REQUIRE(*entry->d_name == '.' || symlink(source, scratch_file(entry->d_name)) == 0);
    }
    closedir(listing);
}

const char *folder_patch(const json_t *input) {
    json_t *original = (json_t *)folder_original(input), *content;
    if (!original) return NULL;
    link_files(shelf_folder(input));
    const char *name;
    json_object_foreach(original, name, content) {
        patch_file(name, input);
    }
    for (size_t i = 0; i < COUNT_OF(OPTIONAL); i++)
        if (!json_object_get(original, OPTIONAL[i])) patch_file(OPTIONAL[i], input);
    return scratch_path("model");
}
