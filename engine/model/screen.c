#include "model/screen.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "os/memory.h"

// How tight the bound is depends on the model, so the screen is dropped for a while when it fails.
static const double WORTHWHILE_SHARE = 0.4;
enum { REST_PICKS = 32, MAX_GROUPS = 128 };

typedef struct {
    matrix_layout coarse, losses;
    int64_t losses_at, bounds_at, bytes;
} screen_layout;

static screen_layout lay_out(const matrix_layout *head) {
    int groups = DIVIDE_UP(head->columns, TILE_COLUMNS);
    int64_t rows = ROUND_UP(head->rows, TILE_ROWS);
    screen_layout layout = {
        .coarse = layout_of(FORMAT_Q4, head->rows, head->columns, TILE_COLUMNS, 1),
        .losses = layout_of(FORMAT_BF16, head->rows, ROUND_UP(groups, 2), 1, 1)};
    layout.losses_at = rows * layout.coarse.stride;
    layout.bounds_at = layout.losses_at + rows * layout.losses.stride;
    layout.bytes = layout.bounds_at + rows / TILE_ROWS * (int64_t)sizeof(float);
    return layout;
}

int64_t screen_bytes(const matrix_layout *head) {
    bool fits = head->format == FORMAT_Q8 && head->group == TILE_COLUMNS &&
                head->columns <= MAX_GROUPS * TILE_COLUMNS;
    return fits ? ROUND_UP(lay_out(head).bytes, FILE_ALIGNMENT) : 0;
}

static matrix block_of(const matrix *m, int index) {
    return matrix_rows(m, index * TILE_ROWS, MIN(TILE_ROWS, m->layout.rows - index * TILE_ROWS));
}

typedef struct {
    const kernel_set *kernels;
    const screen *sc;
    const matrix *head;
} copy_job;

static uint16_t bf16_rounded_up(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (uint16_t)((bits + 0xFFFF) >> 16);
}

static void copy_block(void *context, int index) {
    const copy_job *job = context;
    matrix fine = block_of(job->head, index), packed = block_of(&job->sc->losses, index);
    int width = packed.layout.columns, groups = DIVIDE_UP(fine.layout.columns, TILE_COLUMNS);
    float losses[MAX_GROUPS][TILE_ROWS];
    uint16_t rows[TILE_ROWS * MAX_GROUPS];
    job->kernels->coarsen(&fine, (uint8_t *)block_of(&job->sc->coarse, index).values, losses[0]);
    for (int r = 0; r < TILE_ROWS; r++)
        for (int g = 0; g < width; g++)
            rows[r * width + g] = g < groups ? bf16_rounded_up(losses[g][r]) : 0;
    job->kernels->pack(&(matrix){.layout = packed.layout, .values = (const uint8_t *)rows},
                       (uint8_t *)packed.values, NULL);
}

bool screen_is_worthwhile(screen *sc, workspace *ws, const matrix *head) {
    if (sc->rest > 0) return sc->rest--, false;
    if (sc->memory) return true;
    if (!(sc->memory = memory_map(screen_bytes(&head->layout)))) return false;
    screen_layout layout = lay_out(&head->layout);
    sc->coarse = (matrix){layout.coarse, sc->memory, head->scales, .packed = true};
    sc->losses = (matrix){layout.losses, sc->memory + layout.losses_at, .packed = true};
    sc->bounds = (float *)(sc->memory + layout.bounds_at);
    run_tasks(ws, DIVIDE_UP(head->layout.rows, TILE_ROWS), copy_block,
              &(copy_job){ws->kernels, sc, head});
    return true;
}

void screen_free(screen *sc) {
    matrix_layout head = sc->coarse.layout;
    head.format = FORMAT_Q8;
    if (sc->memory) memory_unmap(sc->memory, screen_bytes(&head));
}

bool rule_allows_any(const pick_rule *rule, int first, int count) {
    uint64_t any = !rule->allowed;
    for (int word = first / 64; !any && word * 64 < first + count; word++)
        any = rule->allowed[word];
    return any;
}

typedef struct {
    const kernel_set *kernels;
    const screen *sc;
    const operand *x;
    const pick_rule *rule;
    float lengths[MAX_GROUPS];  // of x in each group
} bound_job;

static void bound_block(void *context, int index) {
    const bound_job *job = context;
    const kernel_set *k = job->kernels;
    matrix coarse = block_of(&job->sc->coarse, index), losses = block_of(&job->sc->losses, index);
    int first = index * TILE_ROWS, count = coarse.layout.rows;
    job->sc->bounds[index] = -INFINITY;
    if (!rule_allows_any(job->rule, first, count)) return;
    float estimates[TILE_ROWS], bounds[TILE_ROWS];
    __builtin_prefetch(losses.values);
    k->multiply(&coarse, job->x, estimates, TILE_ROWS);
    k->multiply(&losses, &(operand){.floats = job->lengths, .count = 1}, bounds, TILE_ROWS);
    k->add_scaled(estimates, 16, count, bounds);
    job->sc->bounds[index] = k->pick(job->rule, bounds, first, count).score;
}

void screen_bound(screen *sc, workspace *ws, const operand *x, const pick_rule *rule) {
    bound_job job = {ws->kernels, sc, x, rule, .lengths = {0}};
    for (int g = 0; g * TILE_COLUMNS < sc->coarse.layout.columns; g++) {
        const quantized_group *group = &x->groups[g * x->group_stride];
        int squares = 0;
        for (int i = 0; i < TILE_COLUMNS; i++) squares += group->values[i] * group->values[i];
        job.lengths[g] = sqrtf((float)squares) * group->scales[0];
    }
    run_tasks(ws, DIVIDE_UP(sc->coarse.layout.rows, TILE_ROWS), bound_block, &job);
}

void screen_judge(screen *sc, double share) {
    if (share > WORTHWHILE_SHARE) sc->rest = REST_PICKS;
}
