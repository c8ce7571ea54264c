#include "model/router.h"

#include <math.h>
#include <string.h>

typedef struct {
    const kernel_set *kernels;
    const routed_spec *spec;
    const float *ranking_bias;
    activations logits;
    routing chosen;
} router_job;

// The indices of the `wanted` largest keys, largest first and the lower index among equals. They
// are valid and distinct whatever the keys hold.
static void select_largest(const float *keys, int count, int wanted, int *best) {
    for (int i = 0, found = 0; i < count; i++) {
        if (found == wanted && !(keys[i] > keys[best[wanted - 1]])) continue;
        int place = found < wanted ? found++ : wanted - 1;
        for (; place > 0 && keys[i] > keys[best[place - 1]]; place--) best[place] = best[place - 1];
        best[place] = i;
    }
}

// A group is rated by its two best experts, and only those in the best groups can win.
static void exclude_weak_groups(const routed_spec *spec, float *keys) {
    int size = spec->experts / spec->groups, order[MAX_EXPERTS], pair[2] = {0};
    float ratings[MAX_EXPERTS];
    for (int group = 0; group < spec->groups; group++) {
        const float *members = keys + group * size;
        select_largest(members, size, size > 1 ? 2 : 1, pair);
        ratings[group] = members[pair[0]] + members[pair[1]];
    }
    select_largest(ratings, spec->groups, spec->groups, order);
    for (int rank = spec->chosen_groups; rank < spec->groups; rank++)
        for (int i = 0; i < size; i++) keys[order[rank] * size + i] = -INFINITY;
}

static void route_token(void *context, int token) {
    const router_job *job = context;
    const routed_spec *spec = job->spec;
    const kernel_set *k = job->kernels;
    int count = spec->experts;
    float *scores = row_of(job->logits, token), keys[MAX_EXPERTS];
    if (spec->router == ROUTER_SIGMOID) {
        k->sigmoid_gate(scores, NULL, count, scores);
    } else {
        float total = k->exponentials(scores, count, k->largest(scores, count), 1, scores);
        k->scale(scores, NULL, 1 / total, count, scores);
    }
    memcpy(keys, scores, count * sizeof *keys);
    if (job->ranking_bias) k->add_scaled(job->ranking_bias, 1, count, keys);
    if (spec->groups > spec->chosen_groups) exclude_weak_groups(spec, keys);

    int *experts = job->chosen.experts + (size_t)token * spec->chosen;
    float *weights = job->chosen.weights + (size_t)token * spec->chosen, total = 1e-20f;
    select_largest(keys, count, spec->chosen, experts);
    for (int rank = 0; rank < spec->chosen; rank++) total += weights[rank] = scores[experts[rank]];
    k->scale(weights, NULL, spec->renormalize ? spec->scale / total : spec->scale, spec->chosen,
             weights);
}

routing route(step *s, layer *l, activations x, int tokens) {
    size_t choices = (size_t)tokens * s->design->routed.chosen;
    router_job job = {.kernels = s->ws->kernels,
                      .spec = &s->design->routed,
                      .ranking_bias = l->vectors[V_RANKING_BIAS]};
    job.chosen.experts = take_scratch(s->ws, choices * sizeof *job.chosen.experts);
    job.chosen.weights = take_scratch(s->ws, choices * sizeof *job.chosen.weights);
    size_t mark = s->ws->used;
    projection logits = {&l->matrices[M_ROUTER], &job.logits, l->vectors[V_ROUTER_BIAS],
                         .in_floats = true};
    project_all(s->ws, x, tokens, &logits, 1);
    run_tasks(s->ws, tokens, route_token, &job);
    s->ws->used = mark;
    return job.chosen;
}
