#include "model/residual.h"

#include <string.h>

#include "base/numbers.h"

residual take_residual(step *s) {
    const blueprint *design = s->design;
    residual stream = {0};
    // First, because the hidden states outlive the rest of the step's scratch.
    stream.input = take_activations(s->ws, s->tokens, design->width);
    stream.sum = take_activations(s->ws, s->tokens, design->width);
    stream.update = take_activations(s->ws, s->tokens, design->width);
    int blocks =
        design->residual_block ? DIVIDE_UP(design->layer_count, design->residual_block) : 0;
    for (int b = 0; b < blocks; b++)
        stream.blocks[b] = take_activations(s->ws, s->tokens, design->width);
    return stream;
}

typedef struct {
    const kernel_set *kernels;
    const blueprint *design;
    const residual *stream;
    read_site site;
} reading;

// score = ⟨blend, RMS(candidate)⟩, and x = Σ softmax(score)·candidate
static void blend_blocks(const reading *job, int token, float *x) {
    const kernel_set *k = job->kernels;
    int width = job->design->width, count = job->stream->block_count + 1;
    const float *candidates[MAX_RESIDUAL_BLOCKS + 1];
    float scores[MAX_RESIDUAL_BLOCKS + 1] = {0};
    for (int c = 0; c < count; c++) {
        candidates[c] = row_of(c + 1 < count ? job->stream->blocks[c] : job->stream->sum, token);
        rms_norm(k, candidates[c], job->site.blend_norm, width, job->design->norm_epsilon, x);
        scores[c] = k->dot(x, job->site.blend, width);
    }
    float total = k->exponentials(scores, count, k->largest(scores, count), 1, scores);
    memset(x, 0, width * sizeof *x);
    for (int c = 0; c < count; c++) k->add_scaled(candidates[c], scores[c] / total, width, x);
}

static void read_token(void *context, int token) {
    const reading *job = context;
    const kernel_set *k = job->kernels;
    const residual *stream = job->stream;
    int width = job->design->width;
    float *sum = row_of(stream->sum, token), *x = row_of(stream->input, token);
    if (stream->has_update)
        k->add_scaled(row_of(stream->update, token), job->design->residual_scale, width, sum);
    if (stream->block_count) blend_blocks(job, token, x);
    rms_norm(k, stream->block_count ? x : sum, job->site.norm, width, job->design->norm_epsilon, x);
    if (job->site.scale != 1) k->scale(x, NULL, job->site.scale, width, x);
}

static void close_block(void *context, int token) {
    const reading *job = context;
    float *sum = row_of(job->stream->sum, token);
    size_t bytes = job->design->width * sizeof *sum;
    memcpy(row_of(job->stream->blocks[job->stream->block_count], token), sum, bytes);
    memset(sum, 0, bytes);
}

activations read_residual(step *s, residual *stream, read_site site) {
    reading job = {s->ws->kernels, s->design, stream, site};
    run_tasks(s->ws, s->tokens, read_token, &job);
    for (int t = 0;
         s->settings->observer && site.after_layer >= 0 && !s->ws->failed && t < s->tokens; t++)
        s->settings->observer->summed(site.after_layer, t, row_of(stream->sum, t));
    if (site.closes_block) {
        run_tasks(s->ws, s->tokens, close_block, &job);
        stream->block_count++;
    }
    stream->has_update = true;
    return stream->input;
}

static void move_token(activations a, int from, int to, int width) {
    memcpy(row_of(a, to), row_of(a, from), width * sizeof(float));
}

void keep_outputs(step *s, residual *stream, activations heads, int heads_width) {
    if (s->ws->failed) return;
    int kept = 0, width = s->design->width;
    for (int token = 0; token < s->tokens; token++) {
        if (s->places[token].position < first_output(s->places[token].item)) continue;
        if (kept++ == token) continue;
        move_token(stream->sum, token, kept - 1, width);
        move_token(heads, token, kept - 1, heads_width);
        for (int b = 0; b < stream->block_count; b++)
            move_token(stream->blocks[b], token, kept - 1, width);
    }
    s->tokens = kept;
}
