// waste_eval: the distribution of the next token, likeliest first.
#include <math.h>
#include <stdlib.h>

#include "core/request.h"
#include "core/statement.h"
#include "registry.h"

enum { PROMPT, OPTIONS, IMAGE };

typedef struct {
    float logit;
    int32_t id;
} candidate;

typedef struct {
    open_model *model;
    candidate *candidates;
    size_t count, given;
    double log_total;
    char *text;  // of the row last given
} distribution;

static void clear(void *state) {
    distribution *d = state;
    model_release(d->model);
    free(d->candidates);
    waste_free(d->text);
    *d = (distribution){0};
}

static int likelier_first(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    if (a->logit != b->logit) return a->logit > b->logit ? -1 : 1;
    return a->id < b->id ? -1 : 1;
}

static bool rank(call *c, distribution *d, const float *logits, size_t count) {
    d->candidates = malloc(count * sizeof *d->candidates);
    if (!d->candidates) return fail_memory(&c->error);
    for (size_t i = 0; i < count; i++)  // a NaN would leave qsort() without an order
        d->candidates[i] = (candidate){isnan(logits[i]) ? -INFINITY : logits[i], (int32_t)i};
    qsort(d->candidates, count, sizeof *d->candidates, likelier_first);
    double top = d->candidates[0].logit, total = 0;
    for (size_t i = 0; i < count; i++) total += exp(d->candidates[i].logit - top);
    d->log_total = top + log(total);
    d->count = count;
    return true;
}

static bool start(call *c, void *state, table_hints hints) {
    (void)hints;
    distribution *d = state;
    clear(d);
    waste_input input = {.text = call_argument(c, PROMPT).bytes};
    if (call_argument(c, PROMPT).type == CELL_NULL) return true;
    const task *t =
        statement_task(c, (task_recipe){WASTE_LOGITS, .options = call_argument(c, OPTIONS)});
    if (!t) return false;
    d->model = model_retain(t->model);
    waste_request *request = request_start(c, t, input, call_arguments_from(c, IMAGE));
    const waste_result *result = request_wait(c, request);
    bool ok = result && rank(c, d, result->logits, result->logit_count);
    waste_request_free(request);
    return ok;
}

static bool next(call *c, void *state, cell *row, bool *ended) {
    distribution *d = state;
    *ended = d->given == d->count;
    if (*ended) return true;
    const candidate *token = &d->candidates[d->given++];
    size_t size;
    waste_free(d->text);
    d->text = waste_detokenize(d->model->engine, &token->id, 1, &size, &c->error);
    if (!d->text) return false;
    row[0] = cell_integer((int64_t)d->given);
    row[1] = cell_integer(token->id);
    row[2] = cell_text((waste_bytes){d->text, size});
    row[3] = cell_real(token->logit - d->log_total);
    return true;
}

const table_spec eval_table = {
    .name = "waste_eval",
    .columns = "rank, id, text, logprob",
    .arguments = {"prompt", "options", IMAGE_ARGUMENTS},
    .required = 1,
    .state_size = sizeof(distribution),
    .start = start,
    .next = next,
    .clear = clear,
};
