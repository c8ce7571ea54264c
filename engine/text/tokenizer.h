// Byte-level BPE, from a tiktoken rank file or a tokenizer.json. Safe to share between threads.
#pragma once

#include "base/buffer.h"

typedef struct tokenizer tokenizer;

// `size` is the model's vocabulary size. A folder with no tokenizer is WASTE_UNSUPPORTED.
tokenizer *tokenizer_open(const char *folder, int size, waste_error *error);
void tokenizer_close(tokenizer *t);

// Appends int32_t ids. Only with `markup` does the text of a control token become that token.
// Invalid UTF-8 is WASTE_BAD_INPUT.
bool tokenizer_encode(const tokenizer *t, waste_bytes text, bool markup, buffer *ids,
                      waste_error *error);

// The bytes of any id below the vocabulary size; none for an id that the tokenizer lacks.
waste_bytes tokenizer_piece(const tokenizer *t, int32_t id);
// True for control tokens and for ids that the tokenizer lacks.
bool tokenizer_is_control(const tokenizer *t, int32_t id);
// The id of the control token with this text, or -1.
int32_t tokenizer_control_id(const tokenizer *t, const char *text);

// The first control token in the text, and where it starts; without one, -1 and the text's size.
int32_t tokenizer_find_control(const tokenizer *t, waste_bytes text, size_t *start);
// The id that the tokenizer itself puts before a text, or -1.
int32_t tokenizer_start_id(const tokenizer *t);

// Gives the text of the ids, with U+FFFD for bytes that are not UTF-8.
void tokenizer_decode(const tokenizer *t, const int32_t *ids, size_t count, buffer *text);
