// Finding a connection's models. Each is opened from the tables once and kept for as long as its
// row of waste_models stays the same, which every statement checks anew.
#pragma once

#include "core/options.h"

typedef struct open_model {
    struct open_model *next;
    waste_model *engine;
    char *name;
    uint64_t stamp;   // of its row of waste_models
    uint64_t digest;  // of all that decides its answers
    bool listed;      // its row was there when the table was last read
    int references;
} open_model;

// The model of this name, or the default for NULL. It is borrowed from the calling statement until
// the next lookup: retain it to keep it longer.
open_model *model_find(call *c, const char *name);
// As model_find(), taking the name out of the option `model`.
open_model *model_from_options(call *c, json_t *options);
open_model *model_retain(open_model *model);
void model_release(open_model *model);

// The manifest of the attached model of this name, or else of the folder at this path. Unless
// NULL, `options` gains the stored options that it does not set itself.
waste_manifest *model_manifest(call *c, const char *path_or_name, json_t *options);

// Keeps a model that the caller has just opened and stored, so that it need not be opened again.
// Takes `engine`.
void model_adopt(call *c, const char *name, waste_model *engine, const waste_manifest *manifest);

// Closes the models that have been detached or changed.
bool models_refresh(call *c);
void models_close(connection *owner);
