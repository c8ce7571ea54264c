// Products of dense weights with a batch of tokens, on every thread.
#pragma once

#include "model/workspace.h"

enum { MAX_PROJECTIONS = 8 };

typedef struct {
    weight *w;          // skipped if the model lacks it
    activations *out;   // taken from scratch unless it has data already
    const float *bias;  // may be NULL
    bool in_floats;     // whatever the precision
} projection;

// Applies several weights to the same tokens, which are quantized once for all of them.
void project_all(workspace *ws, activations x, int tokens, const projection *projections,
                 int count);
// Applies one, into new scratch.
activations project(workspace *ws, activations x, int tokens, weight *w, const float *bias);

// The span that activations are quantized to for this matrix, or 0 if they stay floats.
int operand_span(const workspace *ws, const matrix *m);
// The tokens as an operand, with room in scratch for quantizing them.
operand take_operand(workspace *ws, activations x, int tokens, int width);
// Quantizes them to `span`, or with 0 leaves only the floats.
void quantize_operand(workspace *ws, operand *x, int width, int span);
// A range of an operand's tokens.
operand operand_part(const operand *x, int first, int count);

// Calls `visit` for each piece of a weight, in order.
typedef void piece_visitor(void *context, const matrix *piece, int first_row);
void for_each_piece(workspace *ws, weight *w, piece_visitor *visit, void *context);
