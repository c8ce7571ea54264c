// UTF-8 as it arrives from users and from models: checking, repairing and normalizing it.
#pragma once

#include "text/span.h"

#define REPLACEMENT_CHARACTER "\xEF\xBF\xBD"

enum { UNICODE_INVALID = -1, UNICODE_CUT_SHORT = -2 };

typedef struct {
    int32_t code;  // negative if these bytes are no character
    size_t size;
} unicode_char;

// The first character of a text that is not empty. A fault spans as many bytes as could have begun
// a character, which is how Python and Rust count replacement characters.
unicode_char unicode_next(span text);
bool unicode_is_space(int32_t code);

// How many leading bytes are whole, valid characters.
size_t unicode_valid_size(span text);
// Appends the text with U+FFFD for each fault, up to a last character that is cut short. Returns
// how many bytes that character has so far.
size_t unicode_repair_part(buffer *out, span text);
// Likewise for a text that will not go on.
void unicode_repair(buffer *out, span text);

// Appends valid text in Normalization Form C.
bool unicode_compose(buffer *out, span text, waste_error *error);
