// Holds generated tokens to a JSON Schema.
#pragma once

#include "base/json.h"
#include "text/tokenizer.h"

// A model's tokens, arranged for matching. Built once and shared by its grammars.
typedef struct lexicon lexicon;

lexicon *lexicon_new(const tokenizer *t, int vocabulary, waste_error *error);
void lexicon_free(lexicon *words);
size_t lexicon_memory(const lexicon *words);

// A compiled schema, with a bounded cache of masks. Safe to share between threads.
typedef struct grammar grammar;

// Refuses, by name, a keyword that it cannot enforce.
grammar *grammar_new(const json_t *schema, const lexicon *words, waste_error *error);
void grammar_free(grammar *rules);

// One reply's place in a grammar.
typedef struct matcher matcher;

matcher *matcher_new(grammar *rules);
void matcher_free(matcher *m);

// Writes a bit per id, set for the ordinary tokens that may come next.
bool matcher_mask(matcher *m, uint64_t *allowed, waste_error *error);
// Takes a token that the mask allowed or that was forced.
bool matcher_accept(matcher *m, int32_t id, waste_error *error);
// Appends the int32_t ids of the text that must come next, if any, without taking them.
bool matcher_forced(matcher *m, buffer *ids, waste_error *error);
// The value is whole, though it may be able to go on, as a number can.
bool matcher_may_end(const matcher *m);
// The value is whole and nothing can follow.
bool matcher_must_end(const matcher *m);
