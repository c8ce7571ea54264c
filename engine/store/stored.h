// Where weights lie in a model's files.
#pragma once

#include "kernels/matrix.h"

typedef struct {
    int file;  // an index into the manifest's files
    int64_t offset;
} file_place;

// A matrix or, as any shape with the right count, a vector. Absent when it has no rows.
typedef struct {
    matrix_layout layout;
    file_place values, scales;
    int64_t checksum;  // as in waste_tensor; -1 for a part of a tensor
} stored_matrix;

static inline bool stored_exists(const stored_matrix *stored) {
    return stored->layout.rows > 0;
}

// A range of rows. `first` is a multiple of the layout's `group_rows`.
stored_matrix stored_rows(const stored_matrix *stored, int first, int count);

typedef enum { EXPERT_GATE, EXPERT_UP, EXPERT_DOWN, EXPERT_MATRICES } expert_matrix;

typedef struct {
    stored_matrix matrices[EXPERT_MATRICES];
    // In a bank, the whole record that holds them. Otherwise `record_bytes` is 0.
    file_place record;
    int64_t record_bytes;
    int codebook_base;
} stored_expert;

// How a container encodes its experts. `vq.stages` is 0 when there are no codebooks.
typedef struct {
    vq_spec vq;
    int codebook_file;
    int trellis_bits;  // 0 unless they are trellis-coded
    int group_bits;    // 8 if they are Q8G, else 0
} bank_spec;
