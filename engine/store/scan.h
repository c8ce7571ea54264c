// What the readers of containers and of safetensors share while they build a manifest.
#pragma once

#include "os/file.h"
#include "store/manifest.h"

typedef struct {
    waste_manifest *manifest;
    buffer files, tensors, banks;  // the manifest's arrays, as they grow
    buffer listing;                // the folder's names, from folder_list()
    waste_error *error;            // sticky, as in fields.h
} scan;

// Whether the model's folder has something of this name, be it only a broken link.
bool scan_has(const scan *s, const char *name);
// The next name in the folder with this ending, in alphabetical order: the first after NULL.
const char *scan_next(const scan *s, const char *ending, const char *previous);
// Lists a file in the manifest, once, and gives its index, or -1.
int scan_add_file(scan *s, const char *name);
// Copies the name.
bool scan_add_tensor(scan *s, const char *name, waste_tensor tensor);
bool scan_add_bank(scan *s, waste_bank bank);
// Lists a file and parses it as a JSON object.
json_t *scan_json(scan *s, const char *name);
// Fills in `rank` and `shape` from an entry's "shape".
void scan_shape(const fields *entry, waste_tensor *tensor);

bool scan_container(scan *s);
bool scan_safetensors(scan *s);
