// Making, copying and identifying manifests.
//
// A manifest's `config` is the checkpoint's config.json, with `text_config` nested as published
// even where a container flattened it. A container's `storage` is
//     {"kind": "container", "tensor_prefix": "", "expert_quant": {...as in manifest.json}}
#pragma once

#include "store/fields.h"

// Describes a model's files, without asking whether any family can run them.
waste_manifest *manifest_scan(const char *path, waste_error *error);

waste_manifest *manifest_copy(const waste_manifest *manifest, waste_error *error);
// Equal for equal manifests, in whatever order they list tensors and banks. It covers the path and
// each file's size and date, so it stands for the weights.
uint64_t manifest_fingerprint(const waste_manifest *manifest);
// The bytes of heap that the manifest takes.
size_t manifest_memory(const waste_manifest *manifest);
// The index of the file with this name, or -1.
int manifest_file(const waste_manifest *manifest, const char *name);

// The experts that a container's usage.waste names, hottest first, from malloc(). These are only
// hints, so an absent or bad file gives none, and entries out of range or repeated are dropped.
waste_hot_expert *manifest_usage(const waste_manifest *manifest, size_t *count);

// The text model's part of a config: `text_config` if there is one.
static inline fields config_text_part(const fields *config) {
    fields inner = field_object(config, "text_config");
    return inner.object ? inner : *config;
}

static inline fields config_quantization(const fields *config) {
    fields text = config_text_part(config), inner = field_object(&text, "quantization_config");
    return inner.object ? inner : field_object(config, "quantization_config");
}

// Whether the name stays within the model's folder, on any system.
bool is_plain_name(const char *name);
