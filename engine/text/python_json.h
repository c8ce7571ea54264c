// JSON byte for byte as Python's json.dumps(ensure_ascii=False) writes it, which is how models saw
// it in training.
#pragma once

#include "text/span.h"

typedef enum {
    PYTHON_SPACED,    // the default
    PYTHON_SORTED,    // sorted keys, and no space after separators
    PYTHON_INDENTED,  // by four, to a depth of 32
} python_layout;

// Recurses as deep as the value, which json_parse() has bounded.
void python_json(buffer *out, const json_t *value, python_layout layout);
void python_string(buffer *out, span text);
// As str() has it: a string bare, and True, False and None.
void python_str(buffer *out, const json_t *value);
