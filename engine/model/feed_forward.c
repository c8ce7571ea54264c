// The feed-forward half of a layer:
//
//     dense    out = GLU(x)
//     routed   out = GLU_shared(x) + Σ wₑ·GLUₑ(x)
//     latent   out = GLU_shared(x) + up·RMS(Σ wₑ·GLUₑ(down·x))
#include <string.h>

#include "base/numbers.h"
#include "model/dispatch.h"

// Enough tokens to name most of the experts that a large batch will want.
enum { GUESSING_TOKENS = 128 };

typedef struct {
    const step *s;
    const layer *l;
    activations x, gates, ups;
} dense_job;

static void activate_token(void *context, int token) {
    const dense_job *job = context;
    const kernel_set *k = job->s->ws->kernels;
    int width = job->l->matrices[M_FFN_GATE].stored.layout.rows;
    float *hidden = row_of(job->gates, token);
    k->activate(&job->s->design->activation, hidden, row_of(job->ups, token), width, hidden);
    const float *shared_gate = job->l->vectors[V_SHARED_GATE];
    if (!shared_gate) return;
    float opening = k->dot(shared_gate, row_of(job->x, token), job->s->design->width);
    k->sigmoid_gate(&opening, NULL, 1, &opening);
    k->scale(hidden, NULL, opening, width, hidden);
}

void feed_dense(step *s, layer *l, activations x, activations out) {
    size_t mark = s->ws->used;
    dense_job job = {.s = s, .l = l, .x = x};
    const projection inputs[] = {{&l->matrices[M_FFN_GATE], .out = &job.gates},
                                 {&l->matrices[M_FFN_UP], .out = &job.ups}};
    project_all(s->ws, x, s->tokens, inputs, COUNT_OF(inputs));
    run_tasks(s->ws, s->tokens, activate_token, &job);
    project_all(s->ws, job.gates, s->tokens, &(projection){&l->matrices[M_FFN_DOWN], .out = &out},
                1);
    s->ws->used = mark;
}

typedef struct {
    const kernel_set *kernels;
    activations terms, sums;
    const int *term_of;    // [token][term], or NULL for the token's own row
    const float *weights;  // likewise, or NULL for 1
    int term_count, width;
    bool from_zero;
} sum_job;

// Sums a token's experts in rank order, not arrival order, so the disk cannot change the result.
static void sum_token(void *context, int token) {
    const sum_job *job = context;
    float *sum = row_of(job->sums, token);
    if (job->from_zero) memset(sum, 0, job->width * sizeof *sum);
    for (int i = token * job->term_count; i < (token + 1) * job->term_count; i++)
        job->kernels->add_scaled(row_of(job->terms, job->term_of ? job->term_of[i] : token),
                                 job->weights ? job->weights[i] : 1, job->width, sum);
}

// The next layer's router, run on this layer's input, mostly names the right experts.
static void guess_experts(dispatch *d, layer *next, activations x) {
    step *s = d->s;
    int tokens = MIN(s->tokens, GUESSING_TOKENS);
    activations spread = {x.data, x.stride * (s->tokens / tokens)};
    size_t mark = s->ws->used;
    routing guessed = route(s, next, spread, tokens);
    dispatch_guess(d, next, &guessed, tokens);
    s->ws->used = mark;
}

static void add_latent(step *s, layer *l, activations sums, activations out, bool from_zero) {
    const float *gain = l->vectors[V_ROUTED_NORM];
    if (gain)
        normalize(s->ws, sums, s->tokens, gain, s->design->routed.width, s->design->norm_epsilon);
    activations raised = project(s->ws, sums, s->tokens, &l->matrices[M_ROUTED_UP], NULL);
    sum_job job = {.kernels = s->ws->kernels,
                   .terms = raised,
                   .sums = out,
                   .term_count = 1,
                   .width = s->design->width,
                   .from_zero = from_zero};
    run_tasks(s->ws, s->tokens, sum_token, &job);
}

void feed_routed(step *s, layer *l, layer *next, activations x, activations out) {
    const routed_spec *spec = &s->design->routed;
    bool is_latent = stored_exists(&l->matrices[M_ROUTED_DOWN].stored);
    bool has_shared = stored_exists(&l->matrices[M_FFN_GATE].stored);
    routing chosen = route(s, l, x, s->tokens);
    for (int t = 0; s->settings->observer && !s->ws->failed && t < s->tokens; t++)
        s->settings->observer->chose(l->index, t, chosen.experts + t * spec->chosen);

    // Everything between the start and the finish runs while the first experts are read.
    dispatch d;
    dispatch_start(&d, s, l, &chosen);
    if (next) guess_experts(&d, next, x);
    activations inputs =
        is_latent ? project(s->ws, x, s->tokens, &l->matrices[M_ROUTED_DOWN], NULL) : x;
    if (has_shared) feed_dense(s, l, x, out);
    enter_phase(s->ws, PHASE_EXPERTS);
    expert_jobs jobs = take_jobs(s, l, inputs, d.job_tokens, s->tokens * spec->chosen);
    dispatch_finish(&d, &jobs);

    sum_job sum = {.kernels = s->ws->kernels,
                   .terms = jobs.outputs,
                   .sums = is_latent ? inputs : out,
                   .term_of = d.job_of,
                   .weights = chosen.weights,
                   .term_count = spec->chosen,
                   .width = spec->width,
                   .from_zero = is_latent || !has_shared};
    run_tasks(s->ws, s->tokens, sum_token, &sum);
    enter_phase(s->ws, PHASE_TRUNK);
    if (is_latent) add_latent(s, l, sum.sums, out, !has_shared);
}
