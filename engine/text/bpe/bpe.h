// A tokenizer's parts, for the code that loads and runs them.
#pragma once

#include "text/bpe/added.h"
#include "text/bpe/splitter.h"
#include "text/tokenizer.h"

enum { MAX_SPLITTERS = 8 };

struct tokenizer {
    vocabulary words;
    added_set controls, added_words;
    splitter splitters[MAX_SPLITTERS];  // each cuts the pieces of the one before
    int splitter_count;
    bool composes;      // to NFC
    bool whole_pieces;  // a piece that is a token is not merged
    bool chunks;        // long text is first cut as Moonshot's tokenizer cuts it
    int32_t start_id;   // what goes before raw text, or -1
};

// Each fills the vocabulary, with its index, and the settings.
bool tokenizer_load_ranks(tokenizer *t, const char *folder, span file, waste_error *error);
bool tokenizer_load_json(tokenizer *t, const char *folder, span file, waste_error *error);

bool tokenizer_add_pattern(tokenizer *t, span source, waste_error *error);
