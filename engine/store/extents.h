// The few aligned reads that bring some stored matrices into one block of memory.
#pragma once

#include "store/files.h"

enum { MAX_EXTENTS = 2 * EXPERT_MATRICES };

typedef struct {
    file_place start;  // aligned
    int64_t needed;    // from there to the last byte that matters
} extent;

// In memory the extents follow each other, each padded to the alignment.
typedef struct {
    extent items[MAX_EXTENTS];
    int count;
} extent_list;

// These merge whatever shares a page or adjoins.
extent_list extents_of_matrices(const stored_matrix *matrices, int count);
extent_list extents_of_expert(const stored_expert *expert);

int64_t extents_bytes(const extent_list *list);
bool extents_read(const extent_list *list, const model_files *files, uint8_t *memory,
                  waste_error *error);
// One of the matrices, once they are read.
matrix extents_matrix(const extent_list *list, const uint8_t *memory, const stored_matrix *stored);
