// The two large tables of a tokenizer.json, `vocab` and `merges`, read straight from its text.
// As a tree of JSON values they would take ten times the time and memory.
#pragma once

#include "text/bpe/vocabulary.h"

typedef struct {
    span vocab, merges;
    size_t merge_bound;  // no fewer than there are merges
} bpe_tables;

// Finds the tables, and parses the file without them.
json_t *bpe_tables_cut(span file, bpe_tables *tables, waste_error *error);
bool bpe_tables_read_vocab(const bpe_tables *tables, vocabulary *words, waste_error *error);
// Needs the vocabulary's index.
bool bpe_tables_read_merges(const bpe_tables *tables, vocabulary *words, waste_error *error);
