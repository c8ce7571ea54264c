// What a model needs of memory, and how it would spend a given amount. All sizes are in bytes.
#pragma once

#include "model/network.h"
#include "run/settings.h"

enum {
    LEAST_STEP_TOKENS = 64,
    REQUEST_SLACK = 4 << 20,  // requests up to this much are part of `working`
};

typedef struct {
    // Taken for as long as the model is open.
    int64_t manifest, tokenizer;
    // Taken while it is loaded.
    network_needs network;
    int64_t working;  // thread stacks, logits, remembered prompts, the allocator's slack
    // Kept within reach while it runs, and lent to the expert cache until it is needed.
    int64_t fixed_state, page, sequence;  // the last of the full context
    int64_t images;                       // the most that an image has needed so far
    int64_t chosen_step_tokens;           // by the user, or 0
} model_needs;

int64_t context_of(const blueprint *design, const model_settings *settings);
// Also settles the context, where the settings leave it open.
bool needs_of(const waste_manifest *manifest, const blueprint *design, model_settings *settings,
              model_needs *needs, waste_error *error);

int64_t needs_when_open(const model_needs *needs);
int64_t needs_in_reserve(const model_needs *needs);
// What the expert cache can use beyond its least size.
int64_t needs_for_experts(const model_needs *needs);
int64_t needs_per_token(const model_needs *needs);
int64_t needs_floor(const model_needs *needs);
bool needs_fit(const model_needs *needs, int64_t budget, waste_error *error);

// The choices that are fixed while a model is loaded.
typedef struct {
    int64_t trunk;    // resident
    int step_tokens;  // the most that a step takes
    int own_tokens;   // of those, how many have scratch of their own; the rest borrow it
    int64_t bytes;    // all that loading takes, with the least expert cache
} load_plan;

// `room` is for loading and the reserve. When it is too little, gives the smallest plan.
load_plan plan_load(const model_needs *needs, int64_t room);
// Whether `elastic` bytes hold every expert beside the state of a fair batch.
bool plan_holds_experts(const model_needs *needs, int64_t elastic);
