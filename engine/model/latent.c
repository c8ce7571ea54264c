// Multi-head latent attention, always in its absorbed form. A position's state is one row c ‖ kr,
// which is the key of every head, and whose c is their value:
//
//     score = τ·⟨Uᵀ·qn ‖ qr, c ‖ kr⟩          o = W·Σ softmax(score)·c
//
// M_LATENT_UP holds each head's U and then its W.
#include <string.h>

#include "base/numbers.h"
#include "model/attention.h"
#include "model/rotary.h"
#include "model/step.h"

enum { TASK_TOKENS = 96 };

typedef struct {
    step *s;
    const layer *l;
    const latent_spec *spec;
    activations queries, latents, gates;
    activations absorbed;  // [head][rank + rotary width]: queries, and then blended latents
    activations outputs;
    attention_span *spans;
    const matrix *up;
} latent_job;

static int row_width(const latent_spec *spec) {
    return spec->rank + spec->rotary_width;
}

mixer_state latent_state(const blueprint *design, const layer_blueprint *l) {
    (void)l;
    return (mixer_state){.rows = 1, .row_floats = row_width(&design->latent)};
}

// Writes the token's row of state, and the rotary part of its absorbed queries.
static void store_token(void *context, int token) {
    const latent_job *job = context;
    const latent_spec *spec = job->spec;
    const kernel_set *k = job->s->ws->kernels;
    const rotary_spec *rotary = &job->s->design->rotary;
    token_place place = job->s->places[token];
    size_t rotary_bytes = spec->rotary_width * sizeof(float);
    rotation turn;
    rotation_at(rotary, place.position, &turn);

    const float *latent = row_of(job->latents, token);
    float *row = place.item->pages[place.position / PAGE_POSITIONS] + job->l->page_offset +
                 place.position % PAGE_POSITIONS * row_width(spec);
    rms_norm(k, latent, job->l->vectors[V_LATENT_NORM], spec->rank, spec->norm_epsilon, row);
    rotate(k, rotary, &turn, memcpy(row + spec->rank, latent + spec->rank, rotary_bytes));

    const float *query = row_of(job->queries, token) + spec->plain_width;
    float *absorbed = row_of(job->absorbed, token) + spec->rank;
    for (int head = 0; head < spec->heads; head++)
        rotate(k, rotary, &turn,
               memcpy(absorbed + head * row_width(spec),
                      query + head * (spec->plain_width + spec->rotary_width), rotary_bytes));
}

typedef struct {
    int head, token, count;
} head_part;

static head_part part_of(const latent_job *job, int index) {
    int token = index / job->spec->heads * TASK_TOKENS;
    return (head_part){index % job->spec->heads, token, MIN(TASK_TOKENS, job->s->tokens - token)};
}

static void absorb_queries(void *context, int index) {
    const latent_job *job = context;
    const latent_spec *spec = job->spec;
    head_part part = part_of(job, index);
    matrix u = matrix_rows(job->up, part.head * (spec->plain_width + spec->value_width),
                           spec->plain_width);
    const float *plain =
        row_of(job->queries, part.token) + part.head * (spec->plain_width + spec->rotary_width);
    operand x = {.floats = plain, .stride = job->queries.stride, .count = part.count};
    job->s->ws->kernels->multiply_transposed(
        &u, &x, row_of(job->absorbed, part.token) + part.head * row_width(spec),
        job->absorbed.stride);
}

static void expand_values(void *context, int index) {
    const latent_job *job = context;
    const latent_spec *spec = job->spec;
    const kernel_set *k = job->s->ws->kernels;
    head_part part = part_of(job, index);
    int first_row = part.head * (spec->plain_width + spec->value_width) + spec->plain_width;
    matrix w = matrix_rows(job->up, first_row, spec->value_width);
    const float *blended = row_of(job->absorbed, part.token) + part.head * row_width(spec);
    quantized_group groups[MAX_LATENT_ROW / TILE_COLUMNS * TASK_TOKENS];
    int span = operand_span(job->s->ws, &w), column = part.head * spec->value_width;
    operand x = {.floats = blended,
                 .groups = span ? groups : NULL,
                 .stride = job->absorbed.stride,
                 .group_stride = part.count,
                 .count = part.count};
    for (int t = 0; span && t < part.count; t++)
        k->quantize(blended + t * x.stride, spec->rank, span, groups + t, x.group_stride);
    k->multiply(&w, &x, row_of(job->outputs, part.token) + column, job->outputs.stride);
    for (int t = part.token; job->gates.data && t < part.token + part.count; t++) {
        float *output = row_of(job->outputs, t) + column;
        k->sigmoid_gate(row_of(job->gates, t) + column, output, spec->value_width, output);
    }
}

static void attend_through(void *context, const matrix *up, int first_row) {
    (void)first_row;  // it comes whole
    latent_job *job = context;
    step *s = job->s;
    const latent_spec *spec = job->spec;
    size_t width = row_width(spec), offset = job->l->page_offset;
    attention_plan plan = {
        .memory = {.key_offset = offset,
                   .value_offset = offset,
                   .stride = width,
                   .key_width = (int)width,
                   .value_width = spec->rank,
                   .scale = spec->scale},
        .heads = spec->heads,
        .key_heads = 1,
        .queries = job->absorbed,
        .outputs = job->absorbed,
        .query_pitch = width,
        .output_pitch = width,
    };
    for (int i = 0; i < s->item_count; i++) job->spans[i] = span_of_item(s, job->l, i);
    job->up = up;
    int tasks = spec->heads * DIVIDE_UP(s->tokens, TASK_TOKENS);
    run_tasks(s->ws, tasks, absorb_queries, job);
    attend_spans(s->ws, &plan, job->spans, s->item_count);
    run_tasks(s->ws, tasks, expand_values, job);
}

activations mix_latent(step *s, layer *l, activations x) {
    const latent_spec *spec = &s->design->latent;
    latent_job job = {.s = s, .l = l, .spec = spec};
    weight *m = l->matrices;
    activations low_queries = {0};
    const projection inputs[] = {
        {&m[M_QUERY], .out = &job.queries},
        {&m[M_QUERY_DOWN], .out = &low_queries},
        {&m[M_LATENT_DOWN], .out = &job.latents},
        {&m[M_GATE], .out = &job.gates},
    };
    project_all(s->ws, x, s->tokens, inputs, COUNT_OF(inputs));
    if (low_queries.stride) {
        normalize(s->ws, low_queries, s->tokens, l->vectors[V_QUERY_NORM],
                  m[M_QUERY_DOWN].stored.layout.rows, spec->norm_epsilon);
        job.queries = project(s->ws, low_queries, s->tokens, &m[M_QUERY_UP], NULL);
    }
    job.outputs = take_activations(s->ws, s->tokens, spec->heads * spec->value_width);
    job.absorbed = take_activations(s->ws, s->tokens, spec->heads * row_width(spec));
    job.spans = take_scratch(s->ws, s->item_count * sizeof *job.spans);
    run_tasks(s->ws, s->tokens, store_token, &job);
    for_each_piece(s->ws, &m[M_LATENT_UP], attend_through, &job);
    return job.outputs;
}
