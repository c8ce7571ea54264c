// Loads the tower, and takes an image file through it.
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "model/vision/tower.h"
#include "os/memory.h"

static size_t floats_in(const stored_matrix *stored) {
    return (size_t)stored->layout.rows * stored->layout.columns;
}

static size_t vector_bytes(const vision_blueprint *design) {
    size_t floats = 0;
    for (int i = 0; i < VECTORS_BEFORE(design->block_count); i++)
        floats += floats_in(&design->vectors[i]);
    return floats * sizeof(float);
}

static size_t matrix_list_bytes(const vision_blueprint *design) {
    return MATRICES_BEFORE(design->block_count) * sizeof(weight);
}

int64_t vision_tower_bytes(const vision_blueprint *design) {
    trunk_needs needs = {0};
    for (int i = 0; i < MATRICES_BEFORE(design->block_count); i++)
        trunk_needs_add(&needs, &design->matrices[i]);
    size_t own = sizeof(vision_tower) + matrix_list_bytes(design) + vector_bytes(design);
    return needs.resident + needs.loading + (int64_t)own;
}

static bool load_vectors(vision_tower *tower, const model_files *files, waste_error *error) {
    const vision_blueprint *design = tower->design;
    float *next = tower->floats = memory_map(vector_bytes(design));
    if (!next) return fail_memory(error);
    for (int i = 0; i < VECTORS_BEFORE(design->block_count); i++) {
        if (!read_floats(files, &design->vectors[i], tower->settings.verify, next, error))
            return false;
        tower->vectors[i] = next;
        next += floats_in(&design->vectors[i]);
    }
    return true;
}

static bool load_matrices(vision_tower *tower, const model_files *files, waste_error *error) {
    weight *list[MATRICES_BEFORE(MAX_BLOCKS)];
    int count = MATRICES_BEFORE(tower->design->block_count);
    for (int i = 0; i < count; i++) list[i] = &tower->matrices[i];
    const network_settings *given = &tower->settings;
    trunk_settings settings = {.files = files,
                               .kernels = given->kernels,
                               .workers = tower->workers,
                               .limit = INT64_MAX,
                               .verify = given->verify,
                               .cancelled = given->cancelled,
                               .context = given->context};
    tower->resident = trunk_open(list, count, &settings, error);
    return tower->resident;
}

vision_tower *vision_tower_open(const vision_blueprint *design, const model_files *files,
                                pool *workers, const network_settings *settings,
                                waste_error *error) {
    vision_tower *tower = malloc(sizeof *tower + matrix_list_bytes(design));
    if (!tower) return (void)fail_memory(error), NULL;
    *tower = (vision_tower){.design = design, .settings = *settings, .workers = workers};
    memcpy(tower->matrices, design->matrices, matrix_list_bytes(design));
    if (load_vectors(tower, files, error) && load_matrices(tower, files, error)) return tower;
    vision_tower_close(tower);
    return NULL;
}

void vision_tower_close(vision_tower *tower) {
    if (!tower) return;
    trunk_close(tower->resident);
    memory_unmap(tower->floats, vector_bytes(tower->design));
    free(tower);
}

static size_t patch_bytes(const patch_grid *grid) {
    return (size_t)patches_count(grid) * PATCH_VALUES * sizeof(float);
}

bool vision_measure(const vision_blueprint *design, waste_bytes file, int max_positions,
                    image_plan *plan, waste_error *error) {
    patch_grid grid;
    if (!patches_plan(&design->preprocessing, file, max_positions, &grid, error)) return false;
    int64_t scratch = (int64_t)tower_scratch_bytes(design, &grid);
    *plan = (image_plan){
        .shape = {grid.file.width, grid.file.height, patches_count(&grid) / CELL_PATCHES},
        .working_bytes = (int64_t)patch_bytes(&grid) + MAX(patches_working_bytes(&grid), scratch),
    };
    return true;
}

bool vision_encode(vision_tower *tower, waste_bytes file, int max_positions, float *embeddings,
                   waste_error *error) {
    const patch_spec *spec = &tower->design->preprocessing;
    patch_grid grid;
    if (!patches_plan(spec, file, max_positions, &grid, error)) return false;
    float *patches = memory_map(patch_bytes(&grid));
    if (!patches) return fail_memory(error);
    bool ok = patches_cut(spec, file, &grid, patches, error) &&
              tower_run(tower, &grid, patches, NULL, embeddings, error);
    memory_unmap(patches, patch_bytes(&grid));
    return ok;
}
