// A manifest's tensors by name, as matrices that are known to lie within their files.
#pragma once

#include "store/stored.h"
#include "waste.h"

typedef struct tensor_index tensor_index;

// Checks every tensor's name, shape and place. The manifest must outlive the index.
tensor_index *tensors_index(const waste_manifest *manifest, waste_error *error);
void tensors_free(tensor_index *index);

// In each of these, "x.weight" also stands for the MXFP4 pair "x.weight_packed" and
// "x.weight_scale" (or "_blocks" and "_scales"), and FP8 values get their "_scale_inv".
bool tensors_has(const tensor_index *index, const char *name);
// As stored: the last dimension is the columns, and the others multiply to the rows.
bool tensors_find(const tensor_index *index, const char *name, stored_matrix *stored,
                  waste_error *error);
bool tensors_matrix(const tensor_index *index, const char *name, int64_t rows, int64_t columns,
                    stored_matrix *stored, waste_error *error);
// Any shape that holds from `least` to `most` values.
bool tensors_vector(const tensor_index *index, const char *name, int64_t least, int64_t most,
                    stored_matrix *stored, waste_error *error);

// Whether a safetensors entry's shape accounts for exactly these bytes, if its type is one we read.
bool tensor_fills(const waste_tensor *tensor, int64_t bytes);
