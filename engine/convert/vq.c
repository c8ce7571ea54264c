#include "convert/vq.h"

#include <math.h>
#include <string.h>

#include "base/hash.h"

enum { SAMPLED_EXPERTS = 12, ROUNDS = 10 };

typedef struct {
    vector_batch *batches;
    int count, capacity;  // of vectors; the latter fills whole batches
    uint64_t draws;
} sample;

static int draw_below(sample *s, int limit) {
    uint64_t draw = hash_word(0, s->draws++);
    return limit > 1 ? (int)(draw % (unsigned)limit) : 0;
}

static float *sample_at(const sample *s, int vector, int dimension) {
    return &s->batches[vector / TILE_ROWS].dimensions[dimension].rows[vector % TILE_ROWS];
}

// A row's scale is its largest magnitude. Gives the factor that undoes it.
static float store_scale(uint8_t *target, float peak) {
    float scale = store_half(target, peak);
    return scale > 0 ? 1 / scale : 0;
}

static void draw_from_block(sample *s, const weight_block *block, int until) {
    const matrix_layout *layout = &block->stored.layout;
    float factors[TILE_ROWS] = {0};
    for (int r = 0; r < layout->rows; r++)
        factors[r] = store_scale((uint8_t[2]){0}, block->peaks.rows[r]);
    for (; s->count < until; s->count++) {
        int row = draw_below(s, layout->rows);
        const block_column *first =
            block->columns + VQ_DIMENSION * draw_below(s, layout->columns / VQ_DIMENSION);
        for (int j = 0; j < VQ_DIMENSION; j++)
            *sample_at(s, s->count, j) = first[j].rows[row] * factors[row];
    }
}

static bool draw_sample(worker *w, const model_files *files, const stored_expert *experts,
                        int expert_count, expert_matrix which, sample *s) {
    const matrix_layout *layout = &experts->matrices[which].layout;
    int sampled = MIN(SAMPLED_EXPERTS, expert_count), blocks = blocks_of(layout);
    int64_t vectors = sampled * weights_of(layout) / VQ_DIMENSION,
            parts = (int64_t)sampled * blocks;
    s->capacity = (int)ROUND_UP(MIN(vectors, VQ_SAMPLES), TILE_ROWS);
    s->batches = worker_memory(w, AREA_OUTPUT, s->capacity / TILE_ROWS * sizeof *s->batches);
    for (int part = 0; s->batches && part < parts; part++) {
        int expert = part / blocks * (expert_count / sampled);
        block_source source = {.files = files, &experts[expert].matrices[which]};
        weight_block block;
        if (!block_read_to_quantize(w, source, part % blocks, &block) || !worker_advance(w, 0))
            return fail_within(&w->error, "expert %d", expert);
        draw_from_block(s, &block, (int)((part + 1) * (int64_t)s->capacity / parts));
    }
    return s->batches;
}

// The search's grid covers every value, unless a few lie very far out.
static float grid_for(const sample *s) {
    const float *values = s->batches->dimensions->rows;
    size_t count = (size_t)s->count * VQ_DIMENSION;
    double squares = 0;
    float peak = 0;
    for (size_t i = 0; i < count; i++)
        squares += values[i] * values[i], peak = MAX(peak, fabsf(values[i]));
    return 127 / fmaxf(fminf(peak, 8 * (float)sqrt(squares / (double)count)), 1e-6f);
}

// A centre with no members stays where it is.
static void move_centres(const worker *w, const sample *s, centre_table *table) {
    float sums[VQ_ENTRIES][VQ_DIMENSION] = {0};
    int members[VQ_ENTRIES] = {0};
    for (const vector_batch *b = s->batches; b < s->batches + s->count / TILE_ROWS; b++) {
        uint8_t nearest[TILE_ROWS];
        w->encoders->nearest_centres(table, b, nearest, NULL);
        for (int r = 0; r < TILE_ROWS; r++) members[nearest[r]]++;
        for (int j = 0; j < VQ_DIMENSION; j++)
            for (int r = 0; r < TILE_ROWS; r++) sums[nearest[r]][j] += b->dimensions[j].rows[r];
    }
    for (int i = 0; i < table->count; i++)
        for (int j = 0; members[i] && j < VQ_DIMENSION; j++)
            table->centres[i][j] = store_half((uint8_t[2]){0}, sums[i][j] / (float)members[i]);
    centres_round(table);
}

// Leaves in the sample what the stage does not explain.
static void fit_stage(const worker *w, sample *s, centre_table *table) {
    table->steps_per_unit = grid_for(s);
    for (int i = 0; i < table->count; i++)
        for (int j = 0, vector = draw_below(s, s->count); j < VQ_DIMENSION; j++)
            table->centres[i][j] = store_half((uint8_t[2]){0}, *sample_at(s, vector, j));
    centres_round(table);
    for (int round = 0; round < ROUNDS; round++) move_centres(w, s, table);
    for (vector_batch *b = s->batches; b < s->batches + s->count / TILE_ROWS; b++)
        w->encoders->nearest_centres(table, b, (uint8_t[TILE_ROWS]){0}, b);
}

bool vq_fit(worker *w, const model_files *files, const stored_expert *experts, int expert_count,
            expert_matrix which, vq_encoder *encoder) {
    sample s = {0};
    if (!draw_sample(w, files, experts, expert_count, which, &s)) return false;
    for (int stage = 0; stage < encoder->spec.stages; stage++) {
        encoder->stages[stage].count = encoder->spec.entries;
        fit_stage(w, &s, &encoder->stages[stage]);
        if (!worker_advance(w, 0)) return false;
    }
    return true;
}

static void encode_batch(const worker *w, const vq_encoder *encoder, vector_batch *batch, int rows,
                         uint8_t *indices) {
    const vq_spec *spec = &encoder->spec;
    uint32_t codes[TILE_ROWS] = {0};
    for (int stage = 0; stage < spec->stages; stage++) {
        uint8_t nearest[TILE_ROWS];
        w->encoders->nearest_centres(&encoder->stages[stage], batch, nearest,
                                     stage + 1 < spec->stages ? batch : NULL);
        for (int r = 0; r < TILE_ROWS; r++)
            codes[r] |= (uint32_t)nearest[r] << stage * spec->index_bits;
    }
    for (int byte = 0, width = vq_index_bytes(spec); byte < width; byte++)
        for (int r = 0; r < TILE_ROWS; r++)
            indices[r * width + byte] = r < rows ? (uint8_t)(codes[r] >> 8 * byte) : 0;
}

void vq_encode(const worker *w, const vq_encoder *encoder, const weight_block *block,
               uint8_t *indices, uint8_t *scales) {
    const matrix_layout *layout = &block->stored.layout;
    float factors[TILE_ROWS] = {0};
    for (int r = 0; r < layout->rows; r++)
        factors[r] = store_scale(scales + 2 * r, block->peaks.rows[r]);
    for (int c = 0; c < layout->columns; c += VQ_DIMENSION) {
        vector_batch batch;
        for (int j = 0; j < VQ_DIMENSION; j++)
            for (int r = 0; r < TILE_ROWS; r++)
                batch.dimensions[j].rows[r] = block->columns[c + j].rows[r] * factors[r];
        encode_batch(w, encoder, &batch, layout->rows, indices);
        indices += TILE_ROWS * vq_index_bytes(&encoder->spec);
    }
}
