// Model folders. Beside patches to files, an input may have the "options" of a model, and a "text"
// and a number of "images" to generate from.
#include "../fuzz.h"
#include "store/bank.h"

static bool run_folder(const json_t *input) {
    return use_folder(folder_patch(input), input);
}

const fuzz_target container_target = {"container", run_folder, folder_original};
const fuzz_target safetensors_target = {"safetensors", run_folder, folder_original};

// An edit is [offset, 16 bits].
static void edit(char *bytes, size_t size, const json_t *edits) {
    for (size_t i = 0; i < json_array_size(edits); i++) {
        const json_t *pair = json_array_get(edits, i);
        size_t offset = (size_t)json_integer_value(json_array_get(pair, 0)) % (size - 1);
        uint16_t word = (uint16_t)json_integer_value(json_array_get(pair, 1));
        memcpy(bytes + offset, &word, sizeof word);
    }
}

// Makes the same edits in each of `parts` equal parts.
static void edit_file(const json_t *input, const char *name, size_t parts, const json_t *edits) {
    if (!json_array_size(edits)) return;
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", shelf_folder(input), name);
    buffer file = {0};
    if (!read_file(path, &file)) return;  // not every format has codebooks
    for (size_t i = 0, size = file.size / parts; i < parts; i++)
        edit(file.data + i * size, size, edits);
    folder_write(name, &file);
    buffer_free(&file);
}

// "records" are edits to every record of a bank, so that the router cannot miss them, and
// "codebooks" are edits to that file. The option "verify": false lets them past the checksum.
static bool run_records(const json_t *input) {
    const json_t *manifest = json_object_get(folder_original(input), "manifest.json");
    const json_t *bank = json_object_get(json_object_get(manifest, "layers"), "1");
    if (!bank) return false;
    char *folder = strdup(folder_patch(input));
    edit_file(input, json_string_value(json_object_get(bank, "file")),
              (size_t)json_integer_value(json_object_get(bank, "experts")),
              json_object_get(input, "records"));
    edit_file(input, CODEBOOK_FILE, 1, json_object_get(input, "codebooks"));
    bool used = use_folder(folder, input);
    free(folder);
    return used;
}

const fuzz_target records_target = {.name = "records", .run = run_records};
