#include "model/vision/tower.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "model/attention.h"
#include "model/linear.h"
#include "os/memory.h"

#define NORM_EPSILON 0x1p-23F  // what PyTorch takes when it is given none
enum { QUERIES_PER_POLL = 1024 };

// One image on its way through. Tasks find their operands here.
typedef struct {
    workspace ws;
    const vision_blueprint *design;
    const network_settings *settings;
    weight *matrices;
    const float *const *vectors;
    int rows, columns, count;  // of patches
    activations hidden;        // [patch][width]
    activations normed;        // [patch][width]
    activations branch;        // whatever the current step has made
    activations turns;         // [row or column][head_width / 4][cosine, sine]
    const float *gain;
    float *features, *embeddings;
} pass;

// Where sample `index` of `count` falls among `known` ones that span the same length.
static double place_among(int index, int count, int known) {
    return fmin(fmax((index + 0.5) * known / count - 0.5, 0), known - 1);
}

// The table of positions is stretched bilinearly over the grid.
static void add_position(void *context, int patch) {
    const pass *p = context;
    const vision_blueprint *d = p->design;
    double y = place_among(patch / p->columns, p->rows, d->position_rows);
    double x = place_among(patch % p->columns, p->columns, d->position_columns);
    for (int row = (int)y; row <= (int)ceil(y); row++) {
        for (int column = (int)x; column <= (int)ceil(x); column++) {
            size_t entry = (size_t)row * d->position_columns + column;
            float share = (float)((1 - fabs(y - row)) * (1 - fabs(x - column)));
            p->ws.kernels->add_scaled(p->vectors[TOWER_POSITIONS] + entry * d->width, share,
                                      d->width, row_of(p->hidden, patch));
        }
    }
}

static void embed_patches(pass *p, const float *patches) {
    matrix_layout layout = layout_of(FORMAT_F32, p->design->width, PATCH_VALUES, 0, 1);
    weight w = {
        .stored.layout = layout,
        .resident = {layout, .values = (const uint8_t *)p->vectors[TOWER_PATCH_PROJECTION]}};
    p->hidden = project(&p->ws, (activations){(float *)patches, PATCH_VALUES}, p->count, &w, NULL);
    run_tasks(&p->ws, p->count, add_position, p);
}

static void tabulate_turns(void *context, int position) {
    const pass *p = context;
    float *turn = row_of(p->turns, position);
    for (int i = 0; i < p->design->head_width; i += 4) {
        double angle = position * pow(10000, -(double)i / p->design->head_width);
        *turn++ = (float)cos(angle);
        *turn++ = (float)sin(angle);
    }
}

// In each head of the queries and the keys, pairs turn by the column and by the row alternately.
static void rotate(void *context, int patch) {
    const pass *p = context;
    const float *by[] = {row_of(p->turns, patch % p->columns),
                         row_of(p->turns, patch / p->columns)};
    float *x = row_of(p->branch, patch);
    for (int head = 0; head < 2 * p->design->heads; head++) {
        for (int pair = 0; pair < p->design->head_width / 2; pair++, x += 2) {
            const float *turn = by[pair % 2] + (pair - pair % 2);
            float first = x[0], second = x[1];
            x[0] = first * turn[0] - second * turn[1];
            x[1] = first * turn[1] + second * turn[0];
        }
    }
}

static void normalize_patch(void *context, int patch) {
    const pass *p = context;
    rms_norm(p->ws.kernels, row_of(p->hidden, patch), p->gain, p->design->width, NORM_EPSILON,
             row_of(p->normed, patch));
}

static void add_branch(void *context, int patch) {
    const pass *p = context;
    p->ws.kernels->add_scaled(row_of(p->branch, patch), 1, p->design->width,
                              row_of(p->hidden, patch));
}

static void activate(void *context, int patch) {
    const pass *p = context;
    float *x = row_of(p->branch, patch);
    p->ws.kernels->gelu(x, p->design->inner_width, x);
}

// Takes [patch][queries, keys, values], and leaves the result in place of the queries.
static void attend(pass *p) {
    const vision_blueprint *d = p->design;
    size_t all_heads = (size_t)d->heads * d->head_width;
    int block_count = DIVIDE_UP(p->count, ATTENTION_BLOCK);
    float **blocks = take_scratch(&p->ws, block_count * sizeof *blocks);
    run_tasks(&p->ws, p->count, rotate, p);
    for (int i = 0; i < block_count && !p->ws.failed; i++)
        blocks[i] = row_of(p->branch, i * ATTENTION_BLOCK);
    attention_plan plan = {
        .memory = {.key_offset = all_heads,
                   .value_offset = 2 * all_heads,
                   .stride = p->branch.stride,
                   .key_width = d->head_width,
                   .value_width = d->head_width,
                   .scale = 1 / sqrtf((float)d->head_width)},
        .key_head_stride = d->head_width,
        .heads = d->heads,
        .key_heads = d->heads,
        .queries = p->branch,
        .outputs = p->branch,
        .query_pitch = d->head_width,
        .output_pitch = d->head_width,
        .sees_ahead = true,
    };
    for (int first = 0; first < p->count; first += QUERIES_PER_POLL) {
        int count = MIN(QUERIES_PER_POLL, p->count - first);
        // Placed at the end of the image, a span sees all of it.
        attention_span span = {blocks, first, .position = p->count - count, .count = count};
        workspace_poll(&p->ws, p->settings);
        attend_spans(&p->ws, &plan, &span, 1);
    }
}

static void feed_forward(pass *p) {
    run_tasks(&p->ws, p->count, activate, p);
}

// hidden += out · middle(in · RMS(hidden; gain))
static void add_residual(pass *p, const float *gain, weight *in, void (*middle)(pass *),
                         weight *out) {
    size_t mark = p->ws.used;
    p->gain = gain;
    run_tasks(&p->ws, p->count, normalize_patch, p);
    p->branch = project(&p->ws, p->normed, p->count, in, NULL);
    middle(p);
    p->branch = project(&p->ws, p->branch, p->count, out, NULL);
    run_tasks(&p->ws, p->count, add_branch, p);
    p->ws.used = mark;
}

// A cell is its patches side by side, row by row.
static void merge_patch(void *context, int patch) {
    const pass *p = context;
    size_t width = p->design->width;
    int y = patch / p->columns, x = patch % p->columns;
    float *out = row_of(p->branch, y / MERGE * (p->columns / MERGE) + x / MERGE) +
                 (y % MERGE * MERGE + x % MERGE) * width;
    rms_norm(p->ws.kernels, row_of(p->hidden, patch), p->vectors[TOWER_FINAL_NORM], (int)width,
             NORM_EPSILON, out);
    if (p->features) memcpy(p->features + patch * width, out, width * sizeof *out);
}

// Unlike the tower, the projector has the exact GELU.
static void activate_cell(void *context, int cell) {
    const pass *p = context;
    float *x = row_of(p->branch, cell);
    for (int i = 0; i < CELL_PATCHES * p->design->width; i++)
        x[i] *= (1 + erff(x[i] * (float)M_SQRT1_2)) / 2;
}

static void write_embedding(void *context, int cell) {
    const pass *p = context;
    const vision_blueprint *d = p->design;
    rms_norm(p->ws.kernels, row_of(p->branch, cell), p->vectors[PROJECTOR_NORM], d->text_width,
             d->projector_epsilon, p->embeddings + (size_t)cell * d->text_width);
}

static void project_cells(pass *p) {
    int cells = p->count / CELL_PATCHES;
    p->branch = take_activations(&p->ws, cells, CELL_PATCHES * p->design->width);
    run_tasks(&p->ws, p->count, merge_patch, p);
    p->branch = project(&p->ws, p->branch, cells, &p->matrices[PROJECTOR_IN], NULL);
    run_tasks(&p->ws, cells, activate_cell, p);
    p->branch = project(&p->ws, p->branch, cells, &p->matrices[PROJECTOR_OUT], NULL);
    run_tasks(&p->ws, cells, write_embedding, p);
}

static void forward(pass *p, const patch_grid *grid, const float *patches) {
    p->rows = grid->rows;
    p->columns = grid->columns;
    p->count = patches_count(grid);
    p->normed = take_activations(&p->ws, p->count, p->design->width);
    p->turns = take_activations(&p->ws, MAX(p->rows, p->columns), p->design->head_width / 2);
    run_tasks(&p->ws, MAX(p->rows, p->columns), tabulate_turns, p);
    embed_patches(p, patches);
    for (int block = 0; block < p->design->block_count; block++) {
        weight *w = p->matrices + MATRICES_BEFORE(block);
        const float *const *gains = p->vectors + VECTORS_BEFORE(block);
        add_residual(p, gains[BLOCK_ATTENTION_NORM], &w[BLOCK_QKV], attend, &w[BLOCK_OUTPUT]);
        add_residual(p, gains[BLOCK_FFN_NORM], &w[BLOCK_UP], feed_forward, &w[BLOCK_DOWN]);
    }
    project_cells(p);
}

size_t tower_scratch_bytes(const vision_blueprint *design, const patch_grid *grid) {
    const float *no_vectors[VECTORS_BEFORE(MAX_BLOCKS)] = {0};
    pass p = {.ws.failed = true,
              .design = design,
              .matrices = (weight *)design->matrices,
              .vectors = no_vectors};
    forward(&p, grid, NULL);
    return p.ws.peak + PAGE_SLACK * sizeof(float);
}

bool tower_run(vision_tower *tower, const patch_grid *grid, const float *patches, float *features,
               float *embeddings, waste_error *error) {
    size_t bytes = tower_scratch_bytes(tower->design, grid);
    pass p = {.ws = {.kernels = tower->settings.kernels,
                     .workers = tower->workers,
                     .weights = tower->resident,
                     .exact = tower->settings.exact,
                     .scratch = memory_map(bytes)},
              .design = tower->design,
              .settings = &tower->settings,
              .matrices = tower->matrices,
              .vectors = tower->vectors};
    if (!p.ws.scratch) return fail_memory(error);
    p.features = features;
    p.embeddings = embeddings;
    forward(&p, grid, patches);
    memory_unmap(p.ws.scratch, bytes);
    if (p.ws.failed) *error = p.ws.error;
    return !p.ws.failed;
}
