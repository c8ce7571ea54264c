#include "model/workspace.h"

#include <math.h>

#include "base/numbers.h"
#include "os/thread.h"

void *take_scratch(workspace *ws, size_t bytes) {
    void *memory = ws->scratch ? ws->scratch + ws->used : NULL;
    ws->used += ROUND_UP(bytes, 64);
    ws->peak = MAX(ws->peak, ws->used);
    return memory;
}

activations take_activations(workspace *ws, int tokens, int width) {
    // An odd number of cache lines spreads a column of tokens over all the cache's sets.
    size_t stride = ROUND_UP((size_t)width, 16) | 16;
    return (activations){take_scratch(ws, tokens * stride * sizeof(float)), stride};
}

void workspace_fail(workspace *ws, const waste_error *error) {
    if (!atomic_exchange(&ws->failed, true)) ws->error = *error;
}

void workspace_poll(workspace *ws, const network_settings *settings) {
    if (!ws->failed && settings->cancelled && settings->cancelled(settings->context))
        workspace_fail(ws, &(waste_error){WASTE_CANCELLED, "interrupted"});
}

phase enter_phase(workspace *ws, phase next) {
    phase ended = ws->current;
    if (next == ended) return ended;
    double now = clock_seconds();
    ws->seconds[ended] += now - ws->since;
    ws->since = now;
    ws->current = next;
    return ended;
}

void run_tasks(workspace *ws, int count, pool_task *task, void *context) {
    if (!ws->failed) pool_run(ws->workers, count, task, context);
}

void rms_norm(const kernel_set *k, const float *x, const float *gain, int width, float epsilon,
              float *out) {
    k->scale(x, gain, 1 / sqrtf(k->dot(x, x, width) / (float)width + epsilon), width, out);
}

typedef struct {
    const kernel_set *kernels;
    activations x;
    const float *gain;
    int width;
    float epsilon;
} norm_job;

static void normalize_token(void *context, int token) {
    const norm_job *job = context;
    float *x = row_of(job->x, token);
    rms_norm(job->kernels, x, job->gain, job->width, job->epsilon, x);
}

void normalize(workspace *ws, activations x, int tokens, const float *gain, int width,
               float epsilon) {
    run_tasks(ws, tokens, normalize_token, &(norm_job){ws->kernels, x, gain, width, epsilon});
}
