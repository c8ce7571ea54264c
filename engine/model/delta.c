// Linear attention by the gated delta rule: Kimi's KDA, and Gated DeltaNet.
//
// Each value head's fixed state is its matrix S, and then the last taps − 1 inputs to its short
// convolutions, as rows of query ‖ key ‖ value.
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "model/step.h"

enum { QUERY, KEY, VALUE, CONVOLVED };
enum { CHUNK = 32, PITCH = MAX_HEAD_WIDTH + 16 };

typedef struct {
    const step *s;
    const layer *l;
    activations inputs[CONVOLVED], betas, decays, gates;
} delta_job;

// One value head of one sequence.
typedef struct {
    const delta_job *job;
    const kernel_set *k;
    const delta_spec *spec;
    int index, first_token;
    const float *history;
} delta_head;

typedef struct {
    _Alignas(64) float convolved[CONVOLVED][CHUNK][PITCH];
    float decays[CHUNK][PITCH], outputs[CHUNK][PITCH], betas[CHUNK];
} delta_chunk;

static size_t matrix_floats(const delta_spec *spec) {
    return (size_t)spec->key_width * ROUND_UP(spec->value_width, 64);
}

static int history_width(const delta_spec *spec) {
    return 2 * spec->key_width + spec->value_width;
}

static size_t head_floats(const delta_spec *spec) {
    return ROUND_UP(matrix_floats(spec) + (size_t)(spec->taps - 1) * history_width(spec), 16);
}

mixer_state delta_state(const blueprint *design, const layer_blueprint *l) {
    (void)l;
    return (mixer_state){.fixed_floats = design->delta.value_heads * head_floats(&design->delta),
                         .fixed_is_optional = true};
}

static int width_of(const delta_spec *spec, int part) {
    return part == VALUE ? spec->value_width : spec->key_width;
}

static int first_channel(const delta_head *h, int part) {
    int head = part == VALUE ? h->index : h->index / (h->spec->value_heads / h->spec->key_heads);
    return head * width_of(h->spec, part);
}

// The head's input to a convolution, `offset` tokens from the step's first, which may be before it.
static const float *input_at(const delta_head *h, int part, int offset) {
    if (offset >= 0)
        return row_of(h->job->inputs[part], h->first_token + offset) + first_channel(h, part);
    return h->history + (h->spec->taps - 1 + offset) * history_width(h->spec) +
           part * h->spec->key_width;
}

static void convolve_token(const delta_head *h, int part, int offset, float *out) {
    const delta_spec *spec = h->spec;
    int width = width_of(spec, part), heads = part == VALUE ? spec->value_heads : spec->key_heads;
    const float *inputs[MAX_CONVOLUTION_TAPS];
    for (int j = 0; j < spec->taps; j++)
        inputs[j] = input_at(h, part, offset - (spec->taps - 1) + j);
    const float *taps = h->job->l->vectors[V_QUERY_TAPS + part] + first_channel(h, part);
    h->k->convolve(inputs, taps, (size_t)heads * width, spec->taps, width, out);
    if (part == VALUE) return;
    float to_unit = 1 / sqrtf(h->k->dot(out, out, width) + 1e-6f);
    h->k->scale(out, NULL, part == QUERY ? to_unit / sqrtf((float)width) : to_unit, width, out);
}

static void prepare_token(const delta_head *h, int offset, float rate, delta_chunk *chunk, int t) {
    const delta_spec *spec = h->spec;
    int token = h->first_token + offset, decays = spec->decay_per_head ? 1 : spec->key_width;
    for (int part = 0; part < CONVOLVED; part++)
        convolve_token(h, part, offset, chunk->convolved[part][t]);
    h->k->decay(row_of(h->job->decays, token) + h->index * decays,
                h->job->l->vectors[V_DECAY_BIAS] + h->index * decays, rate, spec->decay_floor,
                decays, chunk->decays[t]);
    for (int i = decays; i < spec->key_width; i++) chunk->decays[t][i] = chunk->decays[t][0];
    chunk->betas[t] = row_of(h->job->betas, token)[h->index];
}

// The head's output takes the place of its gate.
static void finish_token(const delta_head *h, int offset, float *output) {
    int width = h->spec->value_width;
    float *gate = row_of(h->job->gates, h->first_token + offset) + h->index * width;
    rms_norm(h->k, output, h->job->l->vectors[V_OUTPUT_NORM], width,
             h->job->s->design->norm_epsilon, output);
    if (h->spec->silu_gate)
        h->k->activate(&(activation){.kind = ACTIVATION_SILU}, gate, output, width, gate);
    else
        h->k->sigmoid_gate(gate, output, width, gate);
}

// Rows move toward the front, so this works in place too.
static void save_history(const delta_head *h, int count, float *history) {
    for (int offset = count - (h->spec->taps - 1); offset < count; offset++)
        for (int part = 0; part < CONVOLVED; history += width_of(h->spec, part++))
            memcpy(history, input_at(h, part, offset), width_of(h->spec, part) * sizeof(float));
}

static void run_tokens(const delta_head *h, int count, const float *before, float *after) {
    delta_chunk chunk;
    float rate = expf(h->job->l->vectors[V_DECAY_LOG_RATE][h->index]);
    for (int first = 0; first < count; first += CHUNK, before = after) {
        delta_tokens tokens = {.queries = chunk.convolved[QUERY][0],
                               .keys = chunk.convolved[KEY][0],
                               .values = chunk.convolved[VALUE][0],
                               .decays = chunk.decays[0],
                               .betas = chunk.betas,
                               .outputs = chunk.outputs[0],
                               .stride = PITCH,
                               .count = MIN(CHUNK, count - first),
                               .key_width = h->spec->key_width,
                               .value_width = h->spec->value_width};
        for (int t = 0; t < tokens.count; t++) prepare_token(h, first + t, rate, &chunk, t);
        h->k->sigmoid_gate(chunk.betas, NULL, tokens.count, chunk.betas);
        h->k->delta_rule(&tokens, before, after);
        for (int t = 0; t < tokens.count; t++) finish_token(h, first + t, chunk.outputs[t]);
    }
}

static void run_head(void *context, int index) {
    const delta_job *job = context;
    const delta_spec *spec = &job->s->design->delta;
    int sequence = index / spec->value_heads, head = index % spec->value_heads;
    const step_item *item = &job->s->items[sequence];
    size_t offset = job->l->fixed_offset + head * head_floats(spec);
    _Alignas(64) float dropped[(MAX_HEAD_WIDTH + 3 * MAX_CONVOLUTION_TAPS) * MAX_HEAD_WIDTH];
    float *after = item->fixed_out ? item->fixed_out + offset : dropped;
    const float *before = item->fixed_in ? item->fixed_in + offset
                                         : memset(after, 0, head_floats(spec) * sizeof *after);
    delta_head h = {.job = job,
                    .k = job->s->ws->kernels,
                    .spec = spec,
                    .index = head,
                    .first_token = job->s->first_token[sequence],
                    .history = before + matrix_floats(spec)};
    run_tokens(&h, item->count, before, after);
    save_history(&h, item->count, after + matrix_floats(spec));
}

activations mix_delta(step *s, layer *l, activations x) {
    delta_job job = {.s = s, .l = l};
    weight *m = l->matrices;
    activations low_decays = {0}, low_gates = {0};
    const projection inputs[] = {
        {&m[M_QUERY], .out = &job.inputs[QUERY]}, {&m[M_KEY], .out = &job.inputs[KEY]},
        {&m[M_VALUE], .out = &job.inputs[VALUE]}, {&m[M_BETA], .out = &job.betas},
        {&m[M_DECAY], .out = &job.decays},        {&m[M_DECAY_DOWN], .out = &low_decays},
        {&m[M_GATE], .out = &job.gates},          {&m[M_GATE_DOWN], .out = &low_gates},
    };
    project_all(s->ws, x, s->tokens, inputs, COUNT_OF(inputs));
    if (low_decays.stride) job.decays = project(s->ws, low_decays, s->tokens, &m[M_DECAY_UP], NULL);
    if (low_gates.stride) job.gates = project(s->ws, low_gates, s->tokens, &m[M_GATE_UP], NULL);
    run_tasks(s->ws, s->item_count * s->design->delta.value_heads, run_head, &job);
    return job.gates;
}
