// What a conversion will write: the formats, and where everything goes.
#pragma once

#include "convert/inventory.h"

typedef struct {
    const char *name;
    bank_spec spec;
} expert_format;

typedef struct {
    const char *name;
    matrix_format format;
    int code;  // in manifest.json
} trunk_format;

// A trunk_item in the container. Its scales follow its values.
typedef struct {
    const trunk_format *format;
    stored_matrix source;  // with the rows and columns that are written
    matrix_layout layout;
    int64_t offset, bytes;
} trunk_entry;

typedef struct {
    const expert_format *experts;
    const trunk_format *trunk;
    int threads;
    trunk_entry *entries;  // one for each item, from malloc()
    int64_t trunk_bytes, bank_bytes;
    int64_t layer_book_bytes;  // 0 without codebooks
    stored_expert record;      // the first of a bank, padded
} recipe;

// Leaves a format NULL where the options do not name one.
bool recipe_read(recipe *r, const char *options, waste_error *error);
// Chooses the remaining formats, and lays the model out.
bool recipe_plan(recipe *r, const inventory *source, waste_error *error);

typedef struct {
    char text[32];
} bank_name;

bank_name name_of_bank(int layer);

// `bank` counts only the layers that have one.
static inline int codebook_base(const recipe *r, int bank) {
    return bank * EXPERT_MATRICES * r->experts->spec.vq.stages;
}
