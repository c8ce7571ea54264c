// Loads a network, and says beforehand what that will take.
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "model/loaded.h"
#include "os/memory.h"

layer layer_of(const blueprint *design, int index) {
    layer l = {.design = &design->layers[index], .index = index};
    for (int role = 0; role < MATRIX_ROLES; role++)
        l.matrices[role] = (weight){l.design->matrices[role], .whole = role == M_LATENT_UP};
    return l;
}

static void add_state(state_shape *shape, mixer_state state) {
    shape->fixed_floats += state.fixed_floats;
    if (state.fixed_floats && !state.fixed_is_optional) shape->may_discard = false;
    shape->growing_layers += state.rows;
    if (state.rows) shape->row_floats = state.row_floats;
    shape->page_floats += state.rows * state.row_floats * PAGE_POSITIONS;
}

state_shape state_shape_of(const blueprint *design) {
    state_shape shape = {.may_discard = true};
    for (int i = 0; i < design->layer_count; i++)
        add_state(&shape, mixer_state_of(design, &design->layers[i]));
    if (shape.page_floats) shape.page_floats += PAGE_SLACK;
    return shape;
}

static size_t padded_count(const stored_matrix *vector) {
    return ROUND_UP((size_t)vector->layout.rows * vector->layout.columns, 16);
}

static size_t vector_floats(const blueprint *design) {
    size_t floats = padded_count(&design->final_norm) + padded_count(&design->final_blend) +
                    padded_count(&design->final_blend_norm);
    for (int i = 0; i < design->layer_count; i++)
        for (int role = 0; role < VECTOR_ROLES; role++)
            floats += padded_count(&design->layers[i].vectors[role]);
    return floats;
}

static expert_index index_of(const blueprint *design, const stored_expert *const *layers) {
    const routed_spec *spec = &design->routed;
    return (expert_index){layers, design->layer_count, spec->experts, spec->chosen, spec->banks};
}

static size_t token_scratch(const blueprint *design) {
    return MAX(step_scratch(design), head_scratch(design));
}

network_needs network_needs_of(const blueprint *design) {
    trunk_needs dense = {0};
    cache_needs experts = {0};
    expert_index index = index_of(design, NULL);
    for (int i = 0; i < design->layer_count; i++) {
        layer l = layer_of(design, i);
        for (int role = 0; role < MATRIX_ROLES; role++)
            if (stored_exists(&l.matrices[role].stored)) trunk_needs_add(&dense, &l.matrices[role]);
        if (l.design->experts) cache_needs_add(&experts, &index, l.design->experts);
    }
    trunk_needs_add(&dense, &(weight){.stored = design->head});
    size_t own = sizeof(network) + design->layer_count * sizeof(layer) +
                 vector_floats(design) * sizeof(float) + ATTENTION_SUMS_BYTES;
    // The scratch is in huge pages, so it is touched in steps of one.
    return (network_needs){.base = (int64_t)own + dense.loading + experts.bookkeeping + HUGE_PAGE,
                           .trunk = dense.resident + screen_bytes(&design->head.layout),
                           .ring = dense.ring,
                           .per_token = (int64_t)token_scratch(design),
                           .expert = experts.expert,
                           .least_cache = experts.least,
                           .full_cache = experts.full};
}

typedef struct {
    network *net;
    const model_files *files;
    float *next;
    bool ok;
    waste_error *error;
} vector_loader;

static float *load_vector(vector_loader *loader, const stored_matrix *stored, bool is_norm) {
    if (!loader->ok || !stored_exists(stored)) return NULL;
    float *vector = loader->next;
    size_t count = padded_count(stored);
    loader->next += count;
    loader->ok =
        read_floats(loader->files, stored, loader->net->settings.verify, vector, loader->error);
    for (size_t i = 0; is_norm && loader->net->design->norm_adds_one && i < count; i++)
        vector[i] += 1;
    return vector;
}

// From [channel][tap] to [tap][channel].
static bool turn_taps(float *taps, int channels, int count, waste_error *error) {
    size_t bytes = (size_t)channels * count * sizeof *taps;
    float *stored = malloc(bytes);
    if (!stored) return fail_memory(error);
    memcpy(stored, taps, bytes);
    for (int i = 0; i < channels * count; i++) taps[i % count * channels + i / count] = stored[i];
    free(stored);
    return true;
}

static void load_layer_vectors(vector_loader *loader, layer *l) {
    for (int role = 0; role < VECTOR_ROLES; role++) {
        float *vector = load_vector(loader, &l->design->vectors[role], role <= V_LAST_NORM);
        l->vectors[role] = vector;
        if (!vector || !loader->ok || role < V_QUERY_TAPS || role > V_VALUE_TAPS) continue;
        matrix_role input = role == V_VALUE_TAPS ? M_VALUE : M_KEY;
        loader->ok = turn_taps(vector, l->design->matrices[input].layout.rows,
                               loader->net->design->delta.taps, loader->error);
    }
}

static bool load_layers(network *net, const model_files *files, waste_error *error) {
    const blueprint *design = net->design;
    net->layers = calloc(design->layer_count, sizeof *net->layers);
    net->vectors = memory_map(vector_floats(design) * sizeof(float));
    if (!net->layers || !net->vectors) return fail_memory(error);
    vector_loader loader = {net, files, .next = net->vectors, .ok = true, .error = error};
    state_shape before = {0};
    for (int i = 0; i < design->layer_count; i++) {
        layer *l = &net->layers[i];
        *l = layer_of(design, i);
        l->fixed_offset = before.fixed_floats, l->page_offset = before.page_floats;
        add_state(&before, mixer_state_of(design, l->design));
        load_layer_vectors(&loader, l);
    }
    net->final_norm = load_vector(&loader, &design->final_norm, true);
    net->final_blend_norm = load_vector(&loader, &design->final_blend_norm, true);
    net->final_blend = load_vector(&loader, &design->final_blend, false);
    return loader.ok;
}

static bool load_trunk(network *net, const model_files *files, waste_error *error) {
    weight **weights =
        malloc(((size_t)net->design->layer_count * MATRIX_ROLES + 1) * sizeof *weights);
    if (!weights) return fail_memory(error);
    int count = 0;
    for (layer *l = net->layers; l < net->layers + net->design->layer_count; l++)
        for (weight *w = l->matrices; w < l->matrices + MATRIX_ROLES; w++)
            if (stored_exists(&w->stored)) weights[count++] = w;
    net->head.stored = net->design->head;
    weights[count++] = &net->head;
    const network_settings *wanted = &net->settings;
    trunk_settings settings = {.files = files,
                               .kernels = wanted->kernels,
                               .workers = net->ws.workers,
                               .limit = wanted->trunk_limit,
                               .verify = wanted->verify,
                               .cancelled = wanted->cancelled,
                               .context = wanted->context};
    net->ws.weights = trunk_open(weights, count, &settings, error);
    free(weights);
    return net->ws.weights != NULL;
}

static bool open_experts(network *net, const model_files *files, waste_error *error) {
    net->experts = calloc(net->design->layer_count, sizeof *net->experts);
    if (!net->experts) return fail_memory(error);
    bool any = false;
    for (int i = 0; i < net->design->layer_count; i++)
        any |= (net->experts[i] = net->design->layers[i].experts) != NULL;
    expert_index index = index_of(net->design, net->experts);
    return !any || (net->cache = cache_open(&index, files, net->settings.verify, error));
}

// Rows are small and often repeat, so these reads go through the page cache.
static bool open_embedding(network *net, const model_files *files, waste_error *error) {
    const stored_matrix *table = &net->design->embedding;
    if (table->layout.scale_stride && table->scales.file != table->values.file)
        return fail(error, WASTE_UNSUPPORTED, "the embedding's scales are not in its own file");
    net->embedding = file_open(files_path(files, table->values.file), false, error);
    return net->embedding != NULL;
}

network *network_open(const blueprint *design, const model_files *files, pool *workers,
                      const network_settings *settings, waste_error *error) {
    network *net = calloc(1, sizeof *net);
    if (!net) return (void)fail_memory(error), NULL;
    net->design = design, net->settings = *settings;
    net->may_screen = !settings->exact && screen_bytes(&design->head.layout) &&
                      settings->trunk_limit >= network_needs_of(design).trunk;
    net->screen.rest = 16;  // a short reply would not repay making the copy
    net->scratch_bytes = ROUND_UP(settings->step_tokens * token_scratch(design), FILE_ALIGNMENT);
    net->ws = (workspace){.kernels = settings->kernels,
                          .workers = workers,
                          .exact = settings->exact,
                          .scratch = memory_map(net->scratch_bytes),
                          .attention_sums = memory_map(ATTENTION_SUMS_BYTES),
                          .current = PHASE_IDLE};
    bool mapped = net->ws.scratch && net->ws.attention_sums;
    if ((mapped || fail_memory(error)) && load_layers(net, files, error) &&
        open_embedding(net, files, error) && open_experts(net, files, error) &&
        load_trunk(net, files, error))
        return net;
    network_close(net);
    return NULL;
}

void network_close(network *net) {
    if (!net) return;
    screen_free(&net->screen);
    trunk_close(net->ws.weights);
    cache_close(net->cache);
    file_close(net->embedding);
    memory_unmap(net->ws.scratch, net->scratch_bytes);
    memory_unmap(net->ws.attention_sums, ATTENTION_SUMS_BYTES);
    memory_unmap(net->vectors, vector_floats(net->design) * sizeof(float));
    free(net->experts);
    free(net->layers);
    free(net);
}
