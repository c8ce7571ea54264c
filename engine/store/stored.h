// Where weights lie in a model's files.
#pragma once

#include "kernels/matrix.h"
#include "os/file.h"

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

// Checks a record's header and, with `checksum`, its CRC. The error names layer and expert.
bool record_check(const bank_spec *spec, const stored_expert *stored, int layer, int expert,
                  const uint8_t *record, bool checksum, waste_error *error);

// The open files of a manifest.
typedef struct model_files model_files;

// Fails, naming the file, if one is gone or is not as the manifest recorded it.
model_files *files_open(const waste_manifest *manifest, bool direct, waste_error *error);
void files_close(model_files *files);
os_file *files_get(const model_files *files, int file);
const char *files_path(const model_files *files, int file);
bool files_are_direct(const model_files *files);
// Fails as files_open() would if a file has been changed in place since.
bool files_check(const model_files *files, waste_error *error);
// Reads any range into any memory, through a bounded bounce buffer. For loading, not streaming.
bool files_read(const model_files *files, file_place place, size_t bytes, void *destination,
                waste_error *error);

// Reads and checks one matrix's codebooks: [stages][entries][dimension] floats.
bool codebooks_read(const model_files *files, const bank_spec *spec, int base, expert_matrix which,
                    float *vectors, waste_error *error);
