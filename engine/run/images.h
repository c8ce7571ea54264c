// A job's images, from their files to the embeddings that stand in for their placeholder tokens.
// An image is encoded only when a step reaches positions of it that no state had.
//
// The tower, its working memory and the embeddings count among the model's blocks in use.
#pragma once

#include "run/model.h"

typedef struct {
    buffer file;
    size_t start, positions;
    int64_t working_bytes;
    float *embeddings;  // while steps are passing through it
    bool encoded;
} job_image;

// ---- Without the lock ----

// Checks and copies the files, and gives an array of their shapes from malloc().
chat_image *images_read(job *j, const waste_input *input, waste_error *error);
// Gives the images their places, and those positions keys that tell them from any other.
void images_place(job *j, const size_t *starts);
void images_free(job *j);
// Encodes what the step needs. A broken image ends only its own job.
bool images_encode(waste_model *model, const network_settings *settings, waste_error *error);

// ---- With the lock ----

// Widens the model's reserve for a job being queued, if the budget allows.
bool images_admit(const job *j, waste_error *error);
// What running the job's tokens up to `end` would add to the bytes in use.
int64_t images_growth(const job *j, size_t end);
// Takes that memory, and points an entry of `rows` for each of those tokens at its embedding.
bool images_grow(job *j, size_t end, const float **rows);
// Drops the embeddings of the images that end by `position`.
void images_release(job *j, size_t position);
void images_end_step(waste_model *model);
// False if there was no tower to close.
bool images_close_tower(waste_model *model);
