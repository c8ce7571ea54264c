// The computation of one answer. A request is a caller's handle on a job; equal ones share it.
#pragma once

#include "run/images.h"
#include "run/task.h"
#include "text/reply.h"

struct job {
    // Fixed once it is submitted.
    waste_model *model;
    waste_task *task;  // until it is finished
    uint64_t *keys, digest;
    size_t prompt_length;
    size_t stable;  // where to save the state for the next turn, or 0
    size_t limit;   // on the tokens of prompt and reply together
    int64_t lasting_bytes;
    bool background;

    // The scheduler's own, and used without the lock during a step.
    buffer tokens;       // int32_t: the prompt, then the reply so far
    size_t next_output;  // from this position on, it needs the model's hidden states
    job_image *images;
    size_t image_count;
    reply_parser *reply;
    matcher *matcher;   // once the schema applies
    size_t label_root;  // the length at which the labels start, once they do
    size_t next_path;   // among the labels', when they branch off
    double *label_scores;
    double log_likelihood;
    float *logits;
    int draft_doubt;  // grows as drafts miss
    bool ended;       // the result is settled, though not yet published
    waste_result result;

    // Under the process lock.
    job *previous, *next;
    int holders;   // requests, the queue and the memo
    int watchers;  // requests
    sequence state, kept;
    bool keep_state;
    size_t branch_point;  // where the state is to be saved for other prompts, or 0
    size_t computed;      // tokens of the prompt, counting repeats
    int64_t charged_bytes, counted_tokens;
    bool rewound;  // a draft missed, and the state went back to before it
    bool admitted, in_step, streamed, finished;
    buffer channels[2];  // what callers may read, by waste_channel
    pthread_cond_t changed;
};

static inline int32_t *job_ids(const job *j) {
    return (int32_t *)j->tokens.data;
}

static inline size_t job_length(const job *j) {
    return j->tokens.size / sizeof(int32_t);
}

// ---- Lifetime, in job.c. All but the first need the lock. ----

job *job_new(waste_task *task, const waste_input *input, waste_error *error);
// What it takes apart from its blocks.
int64_t job_bytes(const job *j);
void job_release(job *j);
void job_enqueue(job *j);
// Lets callers see what the last step made, and retires a job that has ended or is unwanted.
void job_publish(job *j);
// Gives up its memory. It is recomputed when its turn comes again.
void job_set_aside(job *j);
// How many leading positions it could take from a state that another job computed.
size_t job_reusable(const job *j);

// ---- Progress, in answer.c. These need no lock. ----

void answer_start(job *j);
// Adds a sampled token to the reply, and any that must follow it.
void answer_take(job *j, int32_t id);
// Ends a job that has had all of its hidden states and samples nothing.
void answer_conclude(job *j);
void answer_fail(job *j, const waste_error *error);

bool answer_samples(const job *j);
// Whether its labels need several paths, each run apart from its own tokens.
bool answer_branches(const job *j);
// Whether it is certain to end once its present tokens have run.
bool answer_is_last_run(const job *j);
