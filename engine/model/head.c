// From hidden states to logits, or straight to the next tokens.
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "model/loaded.h"

enum { TASK_ROWS = 4 * TILE_ROWS, PASS_TOKENS = 132 };

typedef struct head_job {
    workspace *ws;
    operand x;
    const matrix *piece;
    int first_row;  // of the piece
    pool_task *task;
    int task_count;  // for each piece; 0 for one per TASK_ROWS
    // What the tasks read and write, by purpose.
    float *logits;
    int vocabulary;
    const int32_t *ids;
    const pick_rule *rules;
    _Atomic uint64_t *winners;
    const float *bounds;
    atomic_int blocks_scored;
} head_job;

size_t head_scratch(const blueprint *design) {
    workspace ws = {.failed = true};
    take_activations(&ws, 1, design->width);  // the step's own hidden states
    take_scratch(&ws, sizeof(uint64_t));
    take_operand(&ws, (activations){0}, 1, design->width);
    return ws.peak;
}

static void visit_piece(void *context, const matrix *piece, int first_row) {
    head_job *job = context;
    job->piece = piece, job->first_row = first_row;
    int count = job->task_count ? job->task_count : DIVIDE_UP(piece->layout.rows, TASK_ROWS);
    run_tasks(job->ws, count, job->task, job);
}

static void take_input(network *net, const float *hidden, int count, head_job *job) {
    int width = net->design->width;
    matrix described = {.layout = net->head.stored.layout};
    job->ws = &net->ws;
    job->x = take_operand(job->ws, (activations){(float *)hidden, width}, count, width);
    quantize_operand(job->ws, &job->x, width, operand_span(job->ws, &described));
}

static void run_head(network *net, const float *hidden, int count, head_job *job) {
    take_input(net, hidden, count, job);
    for_each_piece(job->ws, &net->head, visit_piece, job);
}

static matrix rows_from(const head_job *job, int row, int most) {
    return matrix_rows(job->piece, row, MIN(most, job->piece->layout.rows - row));
}

static void score_rows(void *context, int index) {
    const head_job *job = context;
    matrix rows = rows_from(job, index * TASK_ROWS, TASK_ROWS);
    job->ws->kernels->multiply(&rows, &job->x, job->logits + job->first_row + index * TASK_ROWS,
                               job->vocabulary);
}

bool network_logits(network *net, const float *hidden, int count, float *logits,
                    waste_error *error) {
    begin_pass(net, PHASE_HEAD);
    run_head(
        net, hidden, count,
        &(head_job){.task = score_rows, .logits = logits, .vocabulary = net->design->vocabulary});
    return end_pass(net, error);
}

static void score_id(void *context, int index) {
    const head_job *job = context;
    int row = job->ids[index] - job->first_row;
    if (row < 0 || row >= job->piece->layout.rows) return;
    float logits[TILE_ROWS];
    matrix block = rows_from(job, row - row % TILE_ROWS, TILE_ROWS);
    job->ws->kernels->multiply(&block, &job->x, logits, TILE_ROWS);
    job->logits[index] = logits[row % TILE_ROWS];
}

bool network_logits_of(network *net, const float *hidden, const int32_t *ids, int count,
                       float *logits, waste_error *error) {
    if (count == 0) return true;
    begin_pass(net, PHASE_HEAD);
    run_head(net, hidden, 1,
             &(head_job){.task = score_id, .task_count = count, .logits = logits, .ids = ids});
    return end_pass(net, error);
}

// A number that orders results as picking does, so that threads can merge them in any order.
static uint64_t rank_of(pick_result result) {
    uint32_t bits;
    float score = result.score + 0;  // turns −0 into 0
    memcpy(&bits, &score, sizeof bits);
    bits = bits >> 31 ? ~bits : bits | 1u << 31;
    return result.id < 0 ? 0 : (uint64_t)bits << 32 | ~(uint32_t)result.id;
}

static void offer(_Atomic uint64_t *winner, pick_result result) {
    uint64_t rank = rank_of(result), best = *winner;
    while (rank > best && !atomic_compare_exchange_weak(winner, &best, rank)) continue;
}

static void pick_among_rows(void *context, int index) {
    const head_job *job = context;
    const kernel_set *k = job->ws->kernels;
    matrix rows = rows_from(job, index * TASK_ROWS, TASK_ROWS);
    int first = job->first_row + index * TASK_ROWS, count = rows.layout.rows, chosen[PASS_TOKENS];
    _Alignas(64) float logits[PASS_TOKENS][TASK_ROWS];
    for (int token = 0; token < job->x.count;) {
        operand x = job->x;
        x.chosen = chosen;
        for (x.count = 0; token < job->x.count && x.count < PASS_TOKENS; token++)
            if (rule_allows_any(&job->rules[token], first, count)) chosen[x.count++] = token;
        k->multiply(&rows, &x, logits[0], TASK_ROWS);
        for (int t = 0; t < x.count; t++)
            offer(&job->winners[chosen[t]],
                  k->pick(&job->rules[chosen[t]], logits[t], first, count));
    }
}

static void pick_if_possible(void *context, int index) {
    head_job *job = context;
    float bound = job->bounds[index], logits[TILE_ROWS];
    if (bound == -INFINITY || rank_of((pick_result){0, bound}) < *job->winners) return;
    matrix block = rows_from(job, index * TILE_ROWS, TILE_ROWS);
    job->ws->kernels->multiply(&block, &job->x, logits, TILE_ROWS);
    offer(job->winners,
          job->ws->kernels->pick(job->rules, logits, index * TILE_ROWS, block.layout.rows));
    job->blocks_scored++;
}

// The block with the highest bound goes first, since it most likely sets the score to beat.
static void pick_through_screen(network *net, head_job *job) {
    int blocks = DIVIDE_UP(net->design->vocabulary, TILE_ROWS), likeliest = 0;
    screen_bound(&net->screen, job->ws, &job->x, job->rules);
    job->piece = &net->head.resident, job->bounds = net->screen.bounds;
    for (int b = 1; b < blocks; b++)
        if (job->bounds[b] > job->bounds[likeliest]) likeliest = b;
    pick_if_possible(job, likeliest);
    net->screen.bounds[likeliest] = -INFINITY;
    run_tasks(job->ws, blocks, pick_if_possible, job);
    screen_judge(&net->screen, (double)job->blocks_scored / blocks);
}

bool network_pick(network *net, const float *hidden, const pick_rule *rules, int count,
                  int32_t *ids, waste_error *error) {
    begin_pass(net, PHASE_HEAD);
    head_job job = {.task = pick_among_rows, .rules = rules};
    job.winners = take_scratch(&net->ws, count * sizeof *job.winners);
    for (int t = 0; t < count; t++) atomic_init(&job.winners[t], 0);
    take_input(net, hidden, count, &job);
    if (count == 1 && net->may_screen &&
        screen_is_worthwhile(&net->screen, &net->ws, &net->head.resident))
        pick_through_screen(net, &job);
    else
        for_each_piece(&net->ws, &net->head, visit_piece, &job);
    for (int t = 0; t < count; t++) ids[t] = (int32_t) ~(uint32_t)job.winners[t];
    return end_pass(net, error);
}
