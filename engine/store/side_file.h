// The small files beside a model's weights.
#pragma once

#include "base/json.h"

// Those besides config.json that decide answers, and then NULL.
extern const char *const SIDE_FILES[];

// Appends the file, if the folder has it. `contents->data` stays NULL if not.
bool side_file_read(const char *folder, const char *name, buffer *contents, waste_error *error);
// What was read, after any byte order mark.
waste_bytes side_file_text(const buffer *contents);
// Gives a JSON file's value, or NULL if the folder lacks it. Every number is a real.
bool side_file_json(const char *folder, const char *name, json_t **value, waste_error *error);

// The token id that a JSON number gives, or -1.
int32_t side_file_id(const json_t *number);
