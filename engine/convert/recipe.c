#include "convert/recipe.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "convert/blocks.h"
#include "kernels/codebooks.h"
#include "store/bank.h"

enum { TCQ2, TCQ3, TCQ4, VQ2R, VQ3R, VQ4P, Q8G_EXPERTS, EXPERT_FORMATS };
enum { Q4G, Q8G, F32, TRUNK_FORMATS };

static const expert_format expert_formats[EXPERT_FORMATS] = {
    [TCQ2] = {"TCQ2", {.trellis_bits = 2}},
    [TCQ3] = {"TCQ3", {.trellis_bits = 3}},
    [TCQ4] = {"TCQ4", {.trellis_bits = 4}},
    [VQ2R] = {"VQ2R", {.vq = {2, VQ_DIMENSION, 256, 8}}},
    [VQ3R] = {"VQ3R", {.vq = {3, VQ_DIMENSION, 256, 8}}},
    [VQ4P] = {"VQ4P", {.vq = {4, VQ_DIMENSION, 64, 6}}},
    [Q8G_EXPERTS] = {"Q8G", {.group_bits = 8}},
};

static const trunk_format trunk_formats[TRUNK_FORMATS] = {
    [Q4G] = {"Q4G", FORMAT_Q4, 3},
    [Q8G] = {"Q8G", FORMAT_Q8, 2},
    [F32] = {"F32", FORMAT_F32, 0},
};

// Smaller models lose more to each bit taken away, and gain less. docs/formats.md has the figures.
static const struct {
    double least_weights;
    int experts, trunk;
} defaults[] = {{40e9, TCQ3, Q4G}, {10e9, TCQ4, Q8G}, {0, Q8G_EXPERTS, Q8G}};

enum { SMALL_TENSOR_WEIGHTS = 65536, TENSOR_ALIGNMENT = 64 };

static const expert_format *expert_format_named(const json_t *name) {
    for (int i = 0; i < EXPERT_FORMATS; i++)
        if (is_text(name, expert_formats[i].name)) return &expert_formats[i];
    return NULL;
}

static const trunk_format *trunk_format_named(const json_t *name) {
    for (int i = 0; i < TRUNK_FORMATS; i++)
        if (is_text(name, trunk_formats[i].name)) return &trunk_formats[i];
    return NULL;
}

static bool is_expert_format(const json_t *name) {
    return expert_format_named(name);
}

static bool is_trunk_format(const json_t *name) {
    return trunk_format_named(name);
}

bool recipe_read(recipe *r, const char *options, waste_error *error) {
    struct given {
        json_t *experts, *trunk;
        int64_t threads;
    } given = {0};
    static const option table[] = {
        {"experts", OPTION_JSON, offsetof(struct given, experts),
         "TCQ2, TCQ3, TCQ4, VQ2R, VQ3R, VQ4P or Q8G", .check = is_expert_format},
        {"trunk", OPTION_JSON, offsetof(struct given, trunk), "Q4G, Q8G or F32",
         .check = is_trunk_format},
        {"threads", OPTION_INTEGER, offsetof(struct given, threads), "an integer from 1 to 256", 1,
         .most = POOL_MAX_THREADS},
        {0},
    };
    json_t *object = options_read(options, &(option_group){table, &given}, 1, error);
    if (!object) return false;
    *r = (recipe){expert_format_named(given.experts), trunk_format_named(given.trunk),
                  .threads = (int)given.threads};
    json_decref(object);
    return true;
}

// Only the layers' plain matrices are ever given fewer than eight bits.
static const trunk_format *format_for(const recipe *r, const trunk_item *item) {
    bool small = weights_of(&item->stored.layout) < SMALL_TENSOR_WEIGHTS;
    if (small || item->use == USE_VECTOR) return &trunk_formats[F32];
    if (item->use == USE_MATRIX || r->trunk == &trunk_formats[F32]) return r->trunk;
    return &trunk_formats[Q8G];
}

// The patch embedding is a convolution, whose last dimension is far shorter than a group.
static stored_matrix as_written(const trunk_item *item) {
    stored_matrix stored = item->stored;
    if (item->use != USE_VISION || item->listed->rank != 4 || stored.layout.scale_stride)
        return stored;
    int64_t rows = item->listed->shape[0], columns = weights_of(&stored.layout) / rows;
    if (columns <= MIB)
        stored.layout = layout_of(stored.layout.format, (int)rows, (int)columns, 0, 1);
    return stored;
}

static bool plan_trunk(recipe *r, const inventory *source, waste_error *error) {
    r->entries = calloc((size_t)source->trunk_count, sizeof *r->entries);
    if (!r->entries) return fail_memory(error);
    int64_t most_weights = 0;
    for (int i = 0; i < source->trunk_count; i++) {
        trunk_entry *e = &r->entries[i];
        e->format = format_for(r, &source->trunk[i]);
        e->source = as_written(&source->trunk[i]);
        e->layout = layout_of(e->format->format, e->source.layout.rows, e->source.layout.columns,
                              TILE_COLUMNS, 1);
        e->offset = ROUND_UP(r->trunk_bytes, TENSOR_ALIGNMENT);
        e->bytes = layout_value_bytes(&e->layout) + layout_scale_bytes(&e->layout);
        r->trunk_bytes = e->offset + e->bytes;
        most_weights = MAX(most_weights, weights_of(&e->layout));
    }
    r->trunk_bytes = MAX(r->trunk_bytes, most_weights);  // warp wants this even of a toy
    return true;
}

static bool plan_banks(recipe *r, const routed_spec *routed, waste_error *error) {
    const bank_spec *spec = &r->experts->spec;
    if (spec->vq.stages && (routed->width % VQ_DIMENSION || routed->inner_width % VQ_DIMENSION))
        return fail(error, WASTE_UNSUPPORTED,
                    "%s needs experts whose sides are multiples of %d, not %d by %d: use TCQ",
                    r->experts->name, VQ_DIMENSION, routed->inner_width, routed->width);
    r->record = record_layout(spec, routed->width, routed->inner_width);
    r->record.record_bytes = ROUND_UP(r->record.record_bytes, FILE_ALIGNMENT);
    r->bank_bytes = r->record.record_bytes * routed->experts;
    r->layer_book_bytes = codebook_base(r, 1) * codebook_bytes(&spec->vq);
    return r->record.record_bytes <= GIB ||
           fail(error, WASTE_UNSUPPORTED, "an expert would take more than 1 GiB");
}

bool recipe_plan(recipe *r, const inventory *source, waste_error *error) {
    int tier = 0;
    while ((double)inventory_weights(source) < defaults[tier].least_weights) tier++;
    if (!r->experts) r->experts = &expert_formats[defaults[tier].experts];
    if (!r->trunk) r->trunk = &trunk_formats[defaults[tier].trunk];
    return plan_trunk(r, source, error) &&
           (!source->routed_layers || plan_banks(r, &source->design->routed, error));
}

bank_name name_of_bank(int layer) {
    bank_name name;
    snprintf(name.text, sizeof name.text, "experts-L%d.bin", layer);
    return name;
}
