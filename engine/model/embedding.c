// A token's first hidden state is one row of a large table, so the table stays on disk.
#include <string.h>

#include "model/loaded.h"

typedef struct {
    step *s;
    const network *net;
    activations out;
    uint8_t *stored;  // each token's row as it is in the file
    size_t value_bytes, scale_bytes;
} embedding_job;

// The row of the table, or none if the caller gave the token an embedding of its own.
static stored_matrix row_for(const embedding_job *job, int token, const float **given) {
    token_place place = job->s->places[token];
    int offset = place.position - place.item->position;
    *given = place.item->embeddings ? place.item->embeddings[offset] : NULL;
    return *given ? (stored_matrix){0}
                  : stored_rows(&job->s->design->embedding, place.item->ids[offset], 1);
}

// Lets the disk work on all rows and their scales at once, and keeps the system from reading ahead.
static void request_row(void *context, int token) {
    const embedding_job *job = context;
    const float *given;
    stored_matrix row = row_for(job, token, &given);
    if (given) return;
    file_will_need(job->net->embedding, row.values.offset, job->value_bytes);
    if (job->scale_bytes) file_will_need(job->net->embedding, row.scales.offset, job->scale_bytes);
}

static void embed_token(void *context, int token) {
    const embedding_job *job = context;
    const blueprint *design = job->s->design;
    float *out = row_of(job->out, token);
    const float *given;
    stored_matrix row = row_for(job, token, &given);
    if (given) {
        memcpy(out, given, design->width * sizeof *out);
        return;
    }
    size_t values = job->value_bytes, scales = job->scale_bytes;
    uint8_t *bytes = job->stored + token * (values + scales);
    waste_error error;
    if (!file_read(job->net->embedding, row.values.offset, values, values, bytes, &error) ||
        (scales && !file_read(job->net->embedding, row.scales.offset, scales, scales,
                              bytes + values, &error))) {
        workspace_fail(job->s->ws, &error);
        return;
    }
    matrix_read_row(&(matrix){.layout = row.layout, .values = bytes, .scales = bytes + values}, 0,
                    0, design->width, out);
    job->s->ws->kernels->scale(out, NULL, design->embedding_scale, design->width, out);
}

void embed(step *s, const network *net, activations out) {
    matrix_layout row = s->design->embedding.layout;
    row.rows = 1;
    size_t mark = s->ws->used;
    embedding_job job = {s, net, out, .value_bytes = layout_value_bytes(&row),
                         .scale_bytes = layout_scale_bytes(&row)};
    job.stored = take_scratch(s->ws, s->tokens * (job.value_bytes + job.scale_bytes));
    run_tasks(s->ws, s->tokens, request_row, &job);
    run_tasks(s->ws, s->tokens, embed_token, &job);
    s->ws->used = mark;
}
