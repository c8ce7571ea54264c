// What the fuzz targets share. An input is a JSON object whose "model" names a folder on the shelf
// that seeds.py writes. Each target describes the rest.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/numbers.h"
#include "text/span.h"

// Aborts, so that libFuzzer keeps the input.
#define REQUIRE(condition)                                                                         \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), abort()))

enum { VOCABULARY = 420 };  // of every model on the shelf

typedef struct {
    const char *name;
    // Returns whether the input was accepted and used.
    bool (*run)(const json_t *input);
    // For a target whose input is a patch: the document that it patches, or NULL.
    const json_t *(*original)(const json_t *input);
} fuzz_target;

extern const fuzz_target container_target, safetensors_target, records_target, tokenizer_target,
    options_target, schema_target, replies_target, database_target;

// ---- main.c ----

extern const fuzz_target *target;
// The error of the latest call that failed.
extern waste_error failure;

// Gives `ok`, and requires of a failure that it says why.
bool succeeded(bool ok);
// A path within the folder that seeds.py wrote. Valid until the next call.
const char *seeds_path(const char *folder, const char *name);
bool read_file(const char *path, buffer *bytes);

// ---- patch.c ----

// A new reference to `original` with a merge patch applied (RFC 7386: null removes a member). An
// object also patches an array, with positions as its keys.
json_t *patched(const json_t *original, const json_t *patch);
// A string as it is, so that malformed JSON can be given too, and any other value as JSON.
buffer text_of(const json_t *value);

// ---- folder.c ----

// The folder of the input's model, or NULL. Valid until the next call.
const char *shelf_folder(const json_t *input);
// Its files that can be patched, by name: JSON, a safetensors file's header, or lines of text.
const json_t *folder_original(const json_t *input);
// Copies it to a scratch folder, patching each file that the input names. Gives that, or NULL.
const char *folder_patch(const json_t *input);
void folder_write(const char *name, const buffer *bytes);

// ---- use.c ----

// Runs a request to its end, with a small picture `images` times.
bool use_request(waste_model *model, waste_goal goal, const char *options, span text,
                 size_t images);
// Reads, plans, opens with the input's "options", and runs a model.
bool use_folder(const char *folder, const json_t *input);
