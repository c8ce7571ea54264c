// Grouped-query attention. A block of state is [key head][position][key ‖ value].
//
// A windowed layer keeps a ring of such blocks in the fixed state. New tokens would overwrite what
// earlier ones must still see, so it takes them a block at a time.
#include <string.h>

#include "base/numbers.h"
#include "model/attention.h"
#include "model/rotary.h"
#include "model/step.h"

typedef struct {
    step *s;
    const layer *l;
    const grouped_spec *spec;
    activations queries, keys, values, outputs;
    attention_span *spans;  // what each item does in this round
    int ring;               // blocks; 0 without a window
    float **ring_blocks;    // [item][ring]
} grouped_job;

static size_t head_floats(const grouped_spec *spec) {
    return (size_t)PAGE_POSITIONS * 2 * spec->head_width;
}

static int ring_of(const grouped_spec *spec, const layer_blueprint *l) {
    return l->windowed ? DIVIDE_UP(spec->window - 1, PAGE_POSITIONS) + 1 : 0;
}

mixer_state grouped_state(const blueprint *design, const layer_blueprint *l) {
    const grouped_spec *spec = &design->grouped;
    size_t ring_floats = (size_t)ring_of(spec, l) * spec->key_heads * head_floats(spec);
    if (l->windowed) return (mixer_state){.fixed_floats = ring_floats + PAGE_SLACK};
    return (mixer_state){.rows = spec->key_heads, .row_floats = 2 * (size_t)spec->head_width};
}

static size_t query_pitch(const grouped_spec *spec) {
    return (size_t)spec->head_width * (spec->gate_in_query ? 2 : 1);
}

static void place_heads(const grouped_job *job, float *x, int heads, size_t pitch,
                        const float *gain, const rotation *turn) {
    const kernel_set *k = job->s->ws->kernels;
    const blueprint *design = job->s->design;
    int width = job->spec->head_width;
    bool together = job->spec->norm_all_heads;
    if (gain && together) rms_norm(k, x, gain, heads * width, design->norm_epsilon, x);
    for (int head = 0; head < heads; head++, x += pitch) {
        if (gain && !together) rms_norm(k, x, gain, width, design->norm_epsilon, x);
        rotate(k, &design->rotary, turn, x);
    }
}

// Readies a token's queries and stores its keys and values, if it is in this round.
static void store_token(void *context, int token) {
    const grouped_job *job = context;
    const grouped_spec *spec = job->spec;
    token_place place = job->s->places[token];
    const attention_span *span = &job->spans[place.item - job->s->items];
    if (token < span->token || token >= span->token + span->count) return;

    rotation turn;
    rotation_at(&job->s->design->rotary, place.position, &turn);
    int width = spec->head_width, block = place.position / PAGE_POSITIONS;
    float *keys = row_of(job->keys, token), *values = row_of(job->values, token);
    place_heads(job, row_of(job->queries, token), spec->heads, query_pitch(spec),
                job->l->vectors[V_QUERY_NORM], &turn);
    place_heads(job, keys, spec->key_heads, width, job->l->vectors[V_KEY_NORM], &turn);

    float *row =
        job->ring ? span->blocks[block % job->ring] : span->blocks[block] + job->l->page_offset;
    row += place.position % PAGE_POSITIONS * 2 * width;
    for (int head = 0; head < spec->key_heads; head++, row += head_floats(spec)) {
        memcpy(row, keys + head * width, width * sizeof *row);
        memcpy(row + width, values + head * width, width * sizeof *row);
    }
}

static void gate_token(void *context, int token) {
    const grouped_job *job = context;
    int width = job->spec->head_width;
    const float *gate = row_of(job->queries, token) + width;
    float *output = row_of(job->outputs, token);
    for (int head = 0; head < job->spec->heads; head++, gate += 2 * width, output += width)
        job->s->ws->kernels->sigmoid_gate(gate, output, width, output);
}

// Gives the item an empty span at its start, and its own copy of a ring.
static void start_item(void *context, int index) {
    const grouped_job *job = context;
    const step_item *item = &job->s->items[index];
    attention_span *span = &job->spans[index];
    *span = span_of_item(job->s, job->l, index);
    span->count = 0;
    if (!job->ring) return;
    float *ring = item->fixed_out + job->l->fixed_offset;
    size_t bytes = grouped_state(job->s->design, job->l->design).fixed_floats * sizeof *ring;
    if (!item->fixed_in)
        memset(ring, 0, bytes);
    else if (item->fixed_in != item->fixed_out)
        memcpy(ring, item->fixed_in + job->l->fixed_offset, bytes);
    float **blocks = job->ring_blocks + (size_t)index * job->ring;
    for (int i = 0; i < job->ring; i++)
        blocks[i] = ring + (size_t)i * job->spec->key_heads * head_floats(job->spec);
    span->blocks = blocks;
}

static bool next_round(grouped_job *job) {
    bool any = false;
    for (int i = 0; i < job->s->item_count; i++) {
        const step_item *item = &job->s->items[i];
        attention_span *span = &job->spans[i];
        span->token += span->count;
        span->position += span->count;
        span->count = item->position + item->count - span->position;
        if (job->ring)
            span->count = MIN(span->count, PAGE_POSITIONS - span->position % PAGE_POSITIONS);
        any = any || span->count > 0;
    }
    return any;
}

static attention_plan plan_of(const grouped_job *job) {
    const grouped_spec *spec = job->spec;
    size_t width = spec->head_width, offset = job->ring ? 0 : job->l->page_offset;
    return (attention_plan){
        .memory = {.ring = job->ring,
                   .key_offset = offset,
                   .value_offset = offset + width,
                   .stride = 2 * width,
                   .key_width = spec->head_width,
                   .value_width = spec->head_width,
                   .scale = spec->scale},
        .key_head_stride = head_floats(spec),
        .heads = spec->heads,
        .key_heads = spec->key_heads,
        .queries = job->queries,
        .outputs = job->outputs,
        .query_pitch = query_pitch(spec),
        .output_pitch = width,
        .window = job->ring ? spec->window : 0,
        .sinks = job->l->vectors[V_SINKS],
    };
}

activations mix_grouped(step *s, layer *l, activations x) {
    const grouped_spec *spec = &s->design->grouped;
    grouped_job job = {.s = s, .l = l, .spec = spec, .ring = ring_of(spec, l->design)};
    const projection inputs[] = {
        {&l->matrices[M_QUERY], &job.queries, .bias = l->vectors[V_QUERY_BIAS]},
        {&l->matrices[M_KEY], &job.keys, .bias = l->vectors[V_KEY_BIAS]},
        {&l->matrices[M_VALUE], &job.values, .bias = l->vectors[V_VALUE_BIAS]},
    };
    project_all(s->ws, x, s->tokens, inputs, COUNT_OF(inputs));
    job.outputs = take_activations(s->ws, s->tokens, spec->heads * spec->head_width);
    job.spans = take_scratch(s->ws, s->item_count * sizeof *job.spans);
    job.ring_blocks = take_scratch(s->ws, (size_t)s->item_count * job.ring * sizeof(float *));
    attention_plan plan = plan_of(&job);
    run_tasks(s->ws, s->item_count, start_item, &job);
    while (!s->ws->failed && next_round(&job)) {
        run_tasks(s->ws, s->tokens, store_token, &job);
        attend_spans(s->ws, &plan, job.spans, s->item_count);
    }
    if (spec->gate_in_query) run_tasks(s->ws, s->tokens, gate_token, &job);
    return job.outputs;
}
