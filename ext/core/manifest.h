// A model's manifest as rows of waste_files, waste_tensors and waste_banks.
#pragma once

#include "core/call.h"

bool manifest_save(call *c, const char *model, const waste_manifest *manifest);
bool manifest_delete(call *c, const char *model);

// The three strings come from the model's row of waste_models. This checks that the rows fit the
// struct; whether they describe a model is for the engine to say.
waste_manifest *manifest_load(call *c, const char *model, const char *path, const char *config,
                              const char *storage);

// Tells sets of weights apart, wherever their folder is.
uint64_t manifest_digest(const waste_manifest *manifest);
