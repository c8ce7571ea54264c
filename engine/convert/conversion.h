// One conversion, and the writers that it runs in turn. Each skips what the target has already.
#pragma once

#include "convert/blocks.h"
#include "convert/recipe.h"
#include "convert/target.h"

#define TRUNK_FILE "trunk.bin"

typedef struct {
    inventory source;
    recipe plan;
    target folder;
    workforce force;
    int64_t kept_book_bytes;  // of codebooks, from before
    waste_error *error;
} conversion;

bool write_trunk(conversion *c);

// `bank` counts only the layers that have one.
bool bank_is_written(const conversion *c, int layer, int bank);
bool write_banks(conversion *c);

// The tokenizer and its like, among the files of a checkpoint.
bool is_side_file(const waste_manifest *manifest, size_t file);
bool write_side_files(conversion *c);
bool write_manifest(conversion *c);
