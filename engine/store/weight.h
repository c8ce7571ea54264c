// A dense matrix of the model, in memory or left on disk.
#pragma once

#include "store/files.h"

typedef struct {
    stored_matrix stored;
    bool whole;       // is used by rows of any range: never packed, and streamed as one piece
    matrix resident;  // has no values while it is on disk
    bool verified;
} weight;

// Reads every value of a stored tensor as a float, checking its checksum if asked to.
bool read_floats(const model_files *files, const stored_matrix *stored, bool verify, float *floats,
                 waste_error *error);

// Takes the CRC of all the values, adds the scales, and compares.
bool verify_checksum(const model_files *files, const stored_matrix *stored, uint32_t value_checksum,
                     waste_error *error);
