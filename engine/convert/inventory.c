#include "convert/inventory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "convert/blocks.h"
#include "store/fields.h"
#include "store/tensors.h"

const char *const EXPERT_MATRIX_NAMES[EXPERT_MATRICES] = {"gate", "up", "down"};

// A blueprint knows places but no names, so this finds tensors by where they start.
typedef struct {
    const waste_tensor *tensor;
    bool taken;
} placed_tensor;

typedef struct {
    inventory *model;
    tensor_index *by_name;
    placed_tensor *by_place;
    size_t count;
    buffer items;
    waste_error *error;  // sticky
} census;

bool has_common_format(const blueprint *design) {
    return choice_index("kimi-k3|kimi-linear|deepseek-v3", design->family) >= 0;
}

static int compare_places(const void *left, const void *right) {
    const waste_tensor *a = ((const placed_tensor *)left)->tensor;
    const waste_tensor *b = ((const placed_tensor *)right)->tensor;
    if (a->file != b->file) return a->file < b->file ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

// Where tensors share a place, the first that the manifest lists stands for them all.
static int compare_places_stably(const void *left, const void *right) {
    const placed_tensor *a = left, *b = right;
    int order = compare_places(a, b);
    return order ? order : (a->tensor > b->tensor) - (a->tensor < b->tensor);
}

static bool is_empty(const waste_tensor *tensor) {
    for (int i = 0; i < MIN(tensor->rank, (int)COUNT_OF(tensor->shape)); i++)
        if (tensor->shape[i] == 0) return true;
    return false;
}

static bool sort_by_place(census *c) {
    const waste_manifest *manifest = c->model->manifest;
    c->by_place = calloc(manifest->tensor_count, sizeof *c->by_place);
    if (!c->by_place) return fail_memory(c->error);
    for (size_t i = 0; i < manifest->tensor_count; i++)
        if (!is_empty(&manifest->tensors[i]))
            c->by_place[c->count++].tensor = &manifest->tensors[i];
    qsort(c->by_place, c->count, sizeof *c->by_place, compare_places_stably);
    return true;
}

static void use_kimi_names(trunk_item *item) {
    const char *scope = strstr(item->name, ".mlp.gate.");
    if (!scope) scope = strstr(item->name, ".mlp.shared_experts.");
    if (!scope) return;
    char renamed[sizeof item->name];
    snprintf(renamed, sizeof renamed, "%.*s.block_sparse_moe%s", (int)(scope - item->name),
             item->name, scope + strlen(".mlp"));
    memcpy(item->name, renamed, sizeof renamed);
}

static void add_tensor(census *c, const waste_tensor *tensor, tensor_use use) {
    trunk_item item = {.listed = tensor, .use = use};
    // The values of an MXFP4 pair have a last word that the matrix's name lacks.
    const char *suffix = strcmp(tensor->format, "U8") == 0 ? strrchr(tensor->name, '_') : NULL;
    int length = (int)(suffix ? (size_t)(suffix - tensor->name) : strlen(tensor->name));
    snprintf(item.name, sizeof item.name, "%.*s", length, tensor->name);
    if (c->error->status != WASTE_OK ||
        !tensors_find(c->by_name, item.name, &item.stored, c->error))
        return;
    if (has_common_format(c->model->design)) use_kimi_names(&item);
    c->model->trunk_weights += weights_of(&item.stored.layout);
    buffer_append(&c->items, &item, sizeof item);
}

// Of a fused tensor's parts, only the first is found, and it brings in the whole.
static void add_stored(census *c, const stored_matrix *stored, tensor_use use) {
    if (!stored_exists(stored)) return;
    waste_tensor start = {.file = stored->values.file, .offset = stored->values.offset};
    placed_tensor key = {.tensor = &start};
    placed_tensor *found = bsearch(&key, c->by_place, c->count, sizeof key, compare_places);
    while (found && found > c->by_place && compare_places(found - 1, &key) == 0) found--;
    if (!found || found->taken) return;
    found->taken = true;
    add_tensor(c, found->tensor, use);
}

static void add_text_model(census *c, const blueprint *design) {
    add_stored(c, &design->embedding, USE_VOCABULARY);
    for (const layer_blueprint *l = design->layers; l < design->layers + design->layer_count; l++) {
        for (int role = 0; role < VECTOR_ROLES; role++)
            add_stored(c, &l->vectors[role], USE_VECTOR);
        for (int role = 0; role < MATRIX_ROLES; role++)
            add_stored(c, &l->matrices[role], role == M_ROUTER ? USE_ROUTER : USE_MATRIX);
        c->model->routed_layers += l->experts != NULL;
    }
    add_stored(c, &design->final_blend, USE_VECTOR);
    add_stored(c, &design->final_blend_norm, USE_VECTOR);
    add_stored(c, &design->final_norm, USE_VECTOR);
    add_stored(c, &design->head, USE_VOCABULARY);
    c->model->layer_weights = (int64_t)design->routed.experts * EXPERT_MATRICES *
                              design->routed.width * design->routed.inner_width;
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static void add_vision_tower(census *c) {
    for (size_t i = 0; i < c->count; i++) {
        const waste_tensor *tensor = c->by_place[i].tensor;
        bool belongs = starts_with(tensor->name, "vision_tower.") ||
                       starts_with(tensor->name, "mm_projector.");
        if (belongs && !strstr(tensor->name, ".weight_scale"))
            add_tensor(c, tensor, tensor->rank > 1 ? USE_VISION : USE_VECTOR);
    }
}

bool inventory_open(inventory *model, const waste_manifest *manifest, waste_error *error) {
    *model = (inventory){manifest, .design = blueprint_new(manifest, error)};
    census c = {model, model->design ? tensors_index(manifest, error) : NULL, .error = error};
    if (c.by_name && sort_by_place(&c)) {
        add_text_model(&c, model->design);
        add_vision_tower(&c);
    }
    model->trunk = (trunk_item *)c.items.data;
    model->trunk_count = (int)(c.items.size / sizeof *model->trunk);
    tensors_free(c.by_name);
    free(c.by_place);
    if (c.items.failed) return fail_memory(error);
    return error->status == WASTE_OK && (model->files = files_open(manifest, false, error));
}

void inventory_close(inventory *model) {
    files_close(model->files);
    blueprint_free(model->design);
    free(model->trunk);
}
