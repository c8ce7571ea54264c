#include "store/side_file.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "os/file.h"

const char *const SIDE_FILES[] = {
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "tokenizer.model",
    "tiktoken.model",
    "specials.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat.json",
    "chat_template.jinja",
    "chat_template.json",
    "vision.json",
    "preprocessor_config.json",
    NULL,
};

bool side_file_read(const char *folder, const char *name, buffer *contents, waste_error *error) {
    char *path = path_join(folder, name);
    if (!path) return fail_memory(error);
    file_status status;
    bool ok = path_stat(path, &status, error);
    if (ok && status.kind != PATH_MISSING)
        ok = file_read_all(path, 256 * MIB, contents, error) &&
             (buffer_extend(contents, 0) || fail_memory(error));
    free(path);
    return ok;
}

waste_bytes side_file_text(const buffer *contents) {
    size_t mark = byte_order_mark_size(contents->data, contents->size);
    return (waste_bytes){contents->data + mark, contents->size - mark};
}

bool side_file_json(const char *folder, const char *name, json_t **value, waste_error *error) {
    buffer contents = {0};
    *value = NULL;
    bool ok = side_file_read(folder, name, &contents, error);
    if (ok && contents.data) {
        // transformers writes "no length limit" as an integer of 31 digits.
        *value = json_parse_reals(contents.data, contents.size, WASTE_DAMAGED, error);
        ok = *value || fail_within(error, "%s", name);
    }
    buffer_free(&contents);
    return ok;
}

int32_t side_file_id(const json_t *number) {
    double id = json_is_number(number) ? json_number_value(number) : -1;
    return id >= 0 && id <= INT32_MAX && id == (int32_t)id ? (int32_t)id : -1;
}
