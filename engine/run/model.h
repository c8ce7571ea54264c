// An open model: what it is, what it has loaded, and the work that waits for it.
#pragma once

#include "constrain/grammar.h"
#include "model/vision.h"
#include "run/plan.h"
#include "run/prefixes.h"
#include "run/process.h"

typedef struct job job;
typedef struct roster roster;

struct waste_model {
    // Fixed once it is open.
    int process_id;
    uint64_t fingerprint;
    model_settings settings;
    waste_manifest *manifest;
    blueprint *design;
    model_files *files;
    const kernel_set *kernels;

    // Each made on first use under `lazy_lock`, and fixed after that.
    pthread_mutex_t lazy_lock;
    tokenizer *tokenizer;
    chat_format *chat;
    lexicon *lexicon;
    vision_blueprint *vision;

    // The rest is under the process lock.
    waste_model *next;
    int users;
    waste_stats stats, unloaded_stats;  // the second sums the networks that are gone
    waste_hot_expert *hot;              // as last seen, and what the next load reads ahead
    size_t hot_count;

    job *first, *last;  // the unfinished jobs: interactive before background, then oldest first
    block_store blocks;
    prefix_cache prefixes;

    model_needs needs;
    load_plan plan;         // of no bytes when there is none
    int64_t allowance;      // for blocks and the expert cache together, during this step
    int64_t cache_limit;    // beyond the least
    int64_t request_bytes;  // of prompts and answers
    int64_t tower_bytes, encoding_bytes;  // counted among the blocks in use
    bool loaded;                          // takes the bytes of its plan, or is about to
    bool active;       // has work and a claim on memory, so only its scheduler takes from it
    bool owes_memory;  // a caller waits for it to look at the budget again
    double idle_since;

    // While `stepping`, the scheduler uses these without the lock.
    network *net;
    vision_tower *tower;
    crew *team;
    roster *roster;

    pthread_t thread;
    pthread_cond_t work_posted;
    bool has_thread, stepping, closing;
    atomic_bool abandoned;  // nobody wants the load or the step that is under way
};

// Takes the process lock, unless the model belongs to the parent of a fork(). `error` may be NULL.
bool model_enter(const waste_model *model, waste_error *error);

// These load on first use, and must be called without the process lock.
bool model_open_text(waste_model *model, waste_error *error);
bool model_open_vision(waste_model *model, waste_error *error);
const lexicon *model_lexicon(waste_model *model, waste_error *error);

bool model_check_ids(const waste_model *model, const int32_t *ids, size_t count,
                     waste_error *error);

// These need the lock, and must not overlap a step.
void model_read_counters(waste_model *model);
void model_unload(waste_model *model);
