#include "model/linear.h"

#include "base/numbers.h"

enum { MOST_TASK_TOKENS = 258, LEAST_TASK_TOKENS = 24, TASKS_PER_THREAD = 4 };

int operand_span(const workspace *ws, const matrix *m) {
    return ws->exact ? 0 : tile_span(m);
}

operand take_operand(workspace *ws, activations x, int tokens, int width) {
    size_t groups = (size_t)tokens * DIVIDE_UP(width, TILE_COLUMNS);
    return (operand){.floats = x.data,
                     .groups = take_scratch(ws, groups * sizeof(quantized_group)),
                     .stride = x.stride,
                     .group_stride = tokens,
                     .count = tokens};
}

typedef struct {
    const kernel_set *kernels;
    const operand *x;
    int width, span;
} quantize_job;

static void quantize_token(void *context, int token) {
    const quantize_job *job = context;
    const operand *x = job->x;
    quantizer_for(job->kernels, x)(x->floats + token * x->stride, job->width, job->span,
                                   (quantized_group *)x->groups + token, x->group_stride);
}

void quantize_operand(workspace *ws, operand *x, int width, int span) {
    if (span)
        run_tasks(ws, x->count, quantize_token, &(quantize_job){ws->kernels, x, width, span});
    else
        x->groups = NULL;
}

operand operand_part(const operand *x, int first, int count) {
    operand part = *x;
    part.count = count;
    if (part.chosen) {
        part.chosen += first;
        return part;
    }
    if (part.floats) part.floats += first * part.stride;
    if (part.groups) part.groups += first;
    return part;
}

void for_each_piece(workspace *ws, weight *w, piece_visitor *visit, void *context) {
    matrix piece;
    waste_error error;
    for (int row = 0; row < w->stored.layout.rows && !ws->failed; row += piece.layout.rows) {
        phase outer = enter_phase(ws, w->resident.values ? ws->current : PHASE_READ_WAIT);
        bool ok = trunk_piece(ws->weights, w, row, &piece, &error);
        enter_phase(ws, outer);
        if (!ok) {
            workspace_fail(ws, &error);
            return;
        }
        visit(context, &piece, row);
    }
}

// Some rows of one projection, cut into tasks by rows and by tokens.
typedef struct {
    matrix rows;
    const projection *target;
    int first_row, task_count;
    bool quantized;
} product;

typedef struct {
    workspace *ws;
    operand x;
    int span, task_tokens, token_parts;
    const projection *target;  // being queued
    product products[MAX_PROJECTIONS];
    int product_count, task_count;
} product_queue;

static void multiply_part(void *context, int index) {
    const product_queue *queue = context;
    const product *p = queue->products;
    while (index >= p->task_count) index -= p++->task_count;
    int row = index / queue->token_parts * TILE_ROWS;
    int token = index % queue->token_parts * queue->task_tokens;
    matrix rows = matrix_rows(&p->rows, row, MIN(TILE_ROWS, p->rows.layout.rows - row));
    operand x = operand_part(&queue->x, token, MIN(queue->task_tokens, queue->x.count - token));
    if (!p->quantized) x.groups = NULL;
    activations out = {row_of(*p->target->out, token) + p->first_row + row, p->target->out->stride};
    const kernel_set *k = queue->ws->kernels;
    k->multiply(&rows, &x, out.data, out.stride);
    for (int t = 0; p->target->bias && t < x.count; t++)
        k->add_scaled(p->target->bias + p->first_row + row, 1, rows.layout.rows, row_of(out, t));
}

static void flush(product_queue *queue) {
    run_tasks(queue->ws, queue->task_count, multiply_part, queue);
    queue->product_count = queue->task_count = 0;
}

static void queue_piece(void *context, const matrix *piece, int first_row) {
    product_queue *queue = context;
    product *p = &queue->products[queue->product_count++];
    *p = (product){*piece, queue->target, .first_row = first_row};
    p->task_count = DIVIDE_UP(piece->layout.rows, TILE_ROWS) * queue->token_parts;
    p->quantized = !queue->target->in_floats && operand_span(queue->ws, piece) == queue->span;
    queue->task_count += p->task_count;
    if (!queue->target->w->resident.values) flush(queue);  // its memory is only lent
}

// Dense matrices that have integer tiles all have whole-tile spans.
static int span_of(const workspace *ws, const projection *p) {
    matrix described = {.layout = p->w->stored.layout};
    return !p->in_floats && operand_span(ws, &described) == TILE_COLUMNS ? TILE_COLUMNS : 0;
}

// As many as share a decoded tile, or fewer if a short matrix would leave threads idle.
static int tokens_per_task(const workspace *ws, int tokens, int rows) {
    if (ws->failed || !rows) return tokens;
    int wanted =
        DIVIDE_UP(TASKS_PER_THREAD * pool_threads(ws->workers), DIVIDE_UP(rows, TILE_ROWS));
    int parts = MAX(DIVIDE_UP(tokens, MOST_TASK_TOKENS), MIN(wanted, tokens / LEAST_TASK_TOKENS));
    return DIVIDE_UP(tokens, parts);
}

void project_all(workspace *ws, activations x, int tokens, const projection *projections,
                 int count) {
    product_queue queue = {.ws = ws};
    int width = 0, rows = 0;
    for (const projection *p = projections; p < projections + count; p++) {
        if (!stored_exists(&p->w->stored)) continue;
        width = p->w->stored.layout.columns, rows += p->w->stored.layout.rows;
        queue.span = MAX(queue.span, span_of(ws, p));
        if (!p->out->data) *p->out = take_activations(ws, tokens, p->w->stored.layout.rows);
    }
    queue.task_tokens = tokens_per_task(ws, tokens, rows);
    queue.token_parts = DIVIDE_UP(tokens, queue.task_tokens);
    size_t mark = ws->used;
    phase outer = enter_phase(ws, PHASE_TRUNK);
    queue.x = take_operand(ws, x, tokens, width);
    quantize_operand(ws, &queue.x, width, queue.span);
    for (queue.target = projections; queue.target < projections + count; queue.target++)
        for_each_piece(ws, queue.target->w, queue_piece, &queue);
    flush(&queue);
    enter_phase(ws, outer);
    ws->used = mark;
}

activations project(workspace *ws, activations x, int tokens, weight *w, const float *bias) {
    activations out = {0};
    project_all(ws, x, tokens, &(projection){w, &out, .bias = bias}, 1);
    return out;
}
