// A container's banks of expert records, and the codebooks that decode them.
#pragma once

#include "store/fields.h"
#include "store/files.h"

#define CODEBOOK_FILE "codebooks.bin"

// A container that only this engine can run has a version that others refuse, far from theirs.
enum { COMMON_FORMAT_VERSION = 0, OWN_FORMAT_VERSION = 100 };
enum { RECORD_HEADER_BYTES = 48, CODEBOOK_HEADER_BYTES = 16 };

// From the `expert_quant` member of a manifest.json, or of a manifest's storage.
bank_spec bank_spec_read(const fields *parent, const waste_manifest *manifest);
// The member that bank_spec_read() would read it from.
json_t *bank_spec_json(const bank_spec *spec);

// Where the matrices of an expert lie in a record at offset 0. `record_bytes` is not yet padded.
stored_expert record_layout(const bank_spec *spec, int width, int inner_width);
// Fills in the header of a record whose body is written. `stored` is as bank_experts() gives it.
void record_seal(const bank_spec *spec, const stored_expert *stored, int layer, int expert,
                 uint8_t *record);

int64_t codebook_bytes(const vq_spec *vq);
// Fills in the header of a codebook whose vectors are written.
void codebook_seal(const vq_spec *vq, int id, uint8_t *book);

// Checks a bank against the manifest's files and fills in each of its experts.
bool bank_experts(const waste_manifest *manifest, const waste_bank *bank, const bank_spec *spec,
                  int width, int inner_width, stored_expert *experts, waste_error *error);

// Checks a record's header and, with `checksum`, its CRC. The error names layer and expert.
bool record_check(const bank_spec *spec, const stored_expert *stored, int layer, int expert,
                  const uint8_t *record, bool checksum, waste_error *error);
// Reads and checks one matrix's codebooks: [stages][entries][dimension] floats.
bool codebooks_read(const model_files *files, const bank_spec *spec, int base, expert_matrix which,
                    float *vectors, waste_error *error);
