// Finds the tokens that a parser can take, without trying them one by one.
#pragma once

#include "constrain/grammar.h"
#include "constrain/parser.h"

const tokenizer *lexicon_tokenizer(const lexicon *words);
size_t lexicon_mask_bytes(const lexicon *words);
// Writes a bit per id, set for each ordinary token that the parser can take.
void lexicon_mask(const lexicon *words, parser *p, uint64_t *allowed);
// Whether some token starts with `start` and goes on with more text that `after` can take.
bool lexicon_extends(const lexicon *words, waste_bytes start, parser *p, reading_set after);
