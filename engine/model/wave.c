#include "model/wave.h"

#include "base/numbers.h"
#include "kernels/codebooks.h"

enum {
    PASS_FLOATS = 32 * KIB,  // of gate outputs, and again of up outputs, held by a task at once
    TASK_WORK = 64 * MIB,    // multiply-adds: the most that one thread may be left to finish
    TASKS_PER_THREAD = 2,
};

typedef struct wave wave;
typedef void rows_task(const wave *w, const wave_member *member, int row, int rows);

struct wave {
    const kernel_set *kernels;
    const blueprint *design;
    const layer *l;
    const expert_jobs *jobs;
    const wave_member *members;
    int hidden_span;
    // The half of the work that is running, and how each member's rows are cut for it.
    rows_task *task;
    int rows, task_rows[MAX_WAVE], task_counts[MAX_WAVE];
};

static int span_of(const step *s, const layer *l, expert_matrix which) {
    codebooks described = {.spec = s->design->routed.banks.vq};
    matrix m = {.layout = l->design->experts->matrices[which].layout, .books = &described};
    return operand_span(s->ws, &m);
}

expert_jobs take_jobs(step *s, const layer *l, activations x, const int *job_tokens, int count) {
    const routed_spec *spec = &s->design->routed;
    int span =
        span_of(s, l, EXPERT_GATE) == span_of(s, l, EXPERT_UP) ? span_of(s, l, EXPERT_UP) : 0;
    expert_jobs jobs = {.inputs = take_operand(s->ws, x, s->tokens, spec->width),
                        .outputs = take_activations(s->ws, count, spec->width)};
    jobs.inputs.rotated = spec->banks.trellis_bits;
    quantize_operand(s->ws, &jobs.inputs, spec->width, span);
    jobs.inputs.chosen = job_tokens;
    if (span_of(s, l, EXPERT_DOWN)) {
        jobs.hidden = take_operand(s->ws, (activations){0}, count, spec->inner_width);
        jobs.hidden.rotated = spec->banks.trellis_bits;
    } else {
        activations hidden = take_activations(s->ws, count, spec->inner_width);
        jobs.hidden = (operand){.floats = hidden.data, .stride = hidden.stride, .count = count};
    }
    return jobs;
}

// Activates some rows of one job, and leaves them as the down matrix wants them.
static void store_hidden(const wave *w, int expert, int job, int row, int rows, float *gate,
                         float *up) {
    const float *biases = w->l->vectors[V_EXPERT_IN_BIAS];
    if (biases) {
        biases += 2 * ((size_t)expert * w->design->routed.inner_width + row);
        for (int i = 0; i < rows; i++) gate[i] += biases[2 * i], up[i] += biases[2 * i + 1];
    }
    const operand *hidden = &w->jobs->hidden;
    float *out = w->hidden_span ? gate : (float *)hidden->floats + job * hidden->stride + row;
    w->kernels->activate(&w->design->activation, gate, up, rows, out);
    if (!w->hidden_span) return;
    quantized_group *groups = (quantized_group *)hidden->groups + job;
    quantizer_for(w->kernels, hidden)(out, rows, w->hidden_span,
                                      groups + row / TILE_COLUMNS * hidden->group_stride,
                                      hidden->group_stride);
}

static void gate_and_up(const wave *w, const wave_member *member, int first_row, int row_count) {
    _Alignas(64) float gates[PASS_FLOATS], ups[PASS_FLOATS];
    int passes = DIVIDE_UP(member->job_count, PASS_FLOATS / TILE_COLUMNS);
    int pass_jobs = DIVIDE_UP(member->job_count, passes),
        end_job = member->first_job + member->job_count;
    int pass_rows = PASS_FLOATS / pass_jobs / TILE_COLUMNS * TILE_COLUMNS;
    for (int row = first_row; row < first_row + row_count; row += pass_rows)
        for (int job = member->first_job; job < end_job; job += pass_jobs) {
            int rows = MIN(pass_rows, first_row + row_count - row);
            operand x = operand_part(&w->jobs->inputs, job, MIN(pass_jobs, end_job - job));
            matrix gate = matrix_rows(&member->matrices[EXPERT_GATE], row, rows);
            matrix up = matrix_rows(&member->matrices[EXPERT_UP], row, rows);
            w->kernels->multiply(&gate, &x, gates, rows);
            w->kernels->multiply(&up, &x, ups, rows);
            for (int j = 0; j < x.count; j++)
                store_hidden(w, member->expert, job + j, row, rows, gates + j * rows,
                             ups + j * rows);
        }
}

static void down(const wave *w, const wave_member *member, int row, int rows) {
    matrix part = matrix_rows(&member->matrices[EXPERT_DOWN], row, rows);
    operand x = operand_part(&w->jobs->hidden, member->first_job, member->job_count);
    activations out = {row_of(w->jobs->outputs, member->first_job) + row, w->jobs->outputs.stride};
    w->kernels->multiply(&part, &x, out.data, out.stride);
    const float *biases = w->l->vectors[V_EXPERT_OUT_BIAS];
    for (int j = 0; biases && j < x.count; j++)
        w->kernels->add_scaled(biases + (size_t)member->expert * w->rows + row, 1, rows,
                               row_of(out, j));
}

static void run_rows(void *context, int index) {
    const wave *w = context;
    int m = 0;
    while (index >= w->task_counts[m]) index -= w->task_counts[m++];
    int row = index * w->task_rows[m];
    w->task(w, &w->members[m], row, MIN(w->task_rows[m], w->rows - row));
}

// Tasks are as long as balance allows, since long runs of rows suit the single-token kernels.
static void run_half(workspace *ws, wave *w, int count, rows_task *task, int rows,
                     int64_t weights) {
    int64_t total = 0, tasks = 0;
    for (int m = 0; m < count; m++) total += weights * expert_cost(w->members[m].job_count);
    int64_t even_share = DIVIDE_UP(total, TASKS_PER_THREAD * pool_threads(ws->workers));
    for (int m = 0; m < count; m++) {
        int64_t work = weights * expert_cost(w->members[m].job_count);
        int64_t parts = DIVIDE_UP(work, MIN(even_share, TASK_WORK));
        w->task_rows[m] = (int)ROUND_UP(DIVIDE_UP(rows, parts), TILE_COLUMNS);
        tasks += w->task_counts[m] = DIVIDE_UP(rows, w->task_rows[m]);
    }
    w->task = task, w->rows = rows;
    run_tasks(ws, (int)tasks, run_rows, w);
}

void run_wave(step *s, const layer *l, const expert_jobs *jobs, const wave_member *members,
              int count) {
    const routed_spec *spec = &s->design->routed;
    wave w = {.kernels = s->ws->kernels,
              .design = s->design,
              .l = l,
              .jobs = jobs,
              .members = members,
              .hidden_span = span_of(s, l, EXPERT_DOWN)};
    int64_t weights = (int64_t)spec->width * spec->inner_width;
    run_half(s->ws, &w, count, gate_and_up, spec->inner_width, 2 * weights);
    run_half(s->ws, &w, count, down, spec->width, weights);
}
