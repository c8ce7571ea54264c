// The vector quantizer: fitting a matrix's codebooks by k-means, and encoding with them.
#pragma once

#include "convert/blocks.h"
#include "kernels/codebooks.h"

enum { VQ_MOST_FITTED_STAGES = 4, VQ_SAMPLES = 300000 };

typedef struct {
    vq_spec spec;
    centre_table stages[VQ_MOST_FITTED_STAGES];
} vq_encoder;

// Fits `encoder->stages` to one matrix of a layer's experts. The centres are all f16 values.
bool vq_fit(worker *w, const model_files *files, const stored_expert *experts, int expert_count,
            expert_matrix which, vq_encoder *encoder);

// Writes a block's indices and its rows' scales.
void vq_encode(const worker *w, const vq_encoder *encoder, const weight_block *block,
               uint8_t *indices, uint8_t *scales);
