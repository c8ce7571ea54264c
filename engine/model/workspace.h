// What a pass over a model works with: kernels, threads, dense weights and scratch memory.
//
// Failure is sticky: once something fails, the operations that take a workspace do nothing, and the
// pass checks at its end. So a pass that starts out failed touches no memory, yet takes the same
// scratch as a real one, and that is how scratch is sized.
#pragma once

#include <stdatomic.h>

#include "model/network.h"
#include "store/trunk.h"

typedef enum {
    PHASE_TRUNK,
    PHASE_MIXER,
    PHASE_EXPERTS,
    PHASE_HEAD,
    PHASE_READ_WAIT,
    PHASE_IDLE,
    PHASES
} phase;

// Where threads leave their parts of a long context's attention.
enum { ATTENTION_SUMS_BYTES = 2 << 20 };

typedef struct {
    const kernel_set *kernels;
    pool *workers;
    trunk *weights;
    bool exact;
    uint8_t *scratch;      // aligned to 64; NULL while sizing
    size_t used, peak;     // set `used` back to free everything taken since
    void *attention_sums;  // ATTENTION_SUMS_BYTES, aligned to 64, or NULL
    atomic_bool failed;
    waste_error error;
    phase current;
    double since, seconds[PHASES];
} workspace;

// A row of floats for each token.
typedef struct {
    float *data;
    size_t stride;
} activations;

static inline float *row_of(activations a, int token) {
    return a.data + (size_t)token * a.stride;
}

void *take_scratch(workspace *ws, size_t bytes);
activations take_activations(workspace *ws, int tokens, int width);

// Keeps the first failure. Safe from within tasks.
void workspace_fail(workspace *ws, const waste_error *error);
// Fails the pass if the settings' `cancelled` says so.
void workspace_poll(workspace *ws, const network_settings *settings);

// Counts the time from now on toward a phase, and returns the one that it ends.
phase enter_phase(workspace *ws, phase next);

// Calls task(context, i) for each i below `count`, in parallel.
void run_tasks(workspace *ws, int count, pool_task *task, void *context);

// out = gain ⊙ x / √(mean(x²) + ε). `out` may be `x`, and `gain` NULL.
void rms_norm(const kernel_set *k, const float *x, const float *gain, int width, float epsilon,
              float *out);
// The same for each token, in place.
void normalize(workspace *ws, activations x, int tokens, const float *gain, int width,
               float epsilon);
