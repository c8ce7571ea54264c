// The regular expressions that cut text into pieces before merging.
#pragma once

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "text/span.h"

typedef struct {
    pcre2_code *code;
    bool compiled;  // to machine code, which a hardened process may forbid
} splitter;

// Takes Oniguruma's syntax, as tokenizer.json has it, and refuses what PCRE2 would read otherwise.
bool splitter_init(splitter *s, span source, waste_error *error);
void splitter_free(splitter *s);

// The first match that is not empty in valid `text`, from `start` on; else the empty end of `text`.
bool splitter_find(const splitter *s, span text, size_t start, pcre2_match_data *scratch,
                   span *match, waste_error *error);
