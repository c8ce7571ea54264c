// A container's banks of expert records, and the codebooks that decode them.
#pragma once

#include "store/fields.h"
#include "store/stored.h"

#define CODEBOOK_FILE "codebooks.bin"

enum { RECORD_HEADER_BYTES = 48, CODEBOOK_HEADER_BYTES = 16 };

// From the `expert_quant` member of a manifest.json, or of a manifest's storage.
vq_spec vq_spec_read(const fields *parent);

// Where the matrices of an expert lie in a record at offset 0. `record_bytes` is not yet padded.
stored_expert record_layout(const vq_spec *vq, int width, int inner_width);

// Checks a bank against the manifest's files and fills in each of its experts.
bool bank_experts(const waste_manifest *manifest, const waste_bank *bank, const bank_spec *spec,
                  int width, int inner_width, stored_expert *experts, waste_error *error);
