// Takes an image through the vision tower as far as one stage, and writes that stage's floats.
// The times go to stderr.
//
//     vision_probe MODEL MAX_POSITIONS patches|features|embeddings exact|fast < image
#include "check.h"

#include "base/buffer.h"
#include "model/vision/tower.h"
#include "os/thread.h"

static waste_error error;

static void require(bool succeeded) {
    if (succeeded) return;
    fprintf(stderr, "%s\n", error.message);
    exit(2);
}

static float *new_floats(int rows, int columns) {
    float *floats = malloc((size_t)rows * columns * sizeof *floats);
    CHECK(floats);
    return floats;
}

static void write_if(bool wanted, const float *floats, int rows, int columns) {
    if (!wanted) return;
    fwrite(floats, sizeof *floats, (size_t)rows * columns, stdout);
    fflush(stdout);
    _Exit(0);
}

int main(int argc, char **argv) {
    CHECK(argc == 5);
    buffer input = {0};
    char chunk[1 << 16];
    for (size_t size; (size = fread(chunk, 1, sizeof chunk, stdin));)
        buffer_append(&input, chunk, size);
    waste_bytes file = {input.data, input.size};
    int max_positions = atoi(argv[2]);

    waste_manifest *manifest = waste_manifest_read(argv[1], &error);
    blueprint *text = manifest ? blueprint_new(manifest, &error) : NULL;
    vision_blueprint *design = text ? vision_blueprint_new(manifest, text, &error) : NULL;
    patch_grid grid;
    require(design && patches_plan(&design->preprocessing, file, max_positions, &grid, &error));
    int count = patches_count(&grid);
    float *patches = new_floats(count, PATCH_VALUES);
    double start = clock_seconds();
    require(patches_cut(&design->preprocessing, file, &grid, patches, &error));
    fprintf(stderr, "%d patches: %.3f s\n", count, clock_seconds() - start);
    write_if(strcmp(argv[3], "patches") == 0, patches, count, PATCH_VALUES);

    network_settings settings = {.kernels = kernels_choose(&error),
                                 .exact = strcmp(argv[4], "exact") == 0};
    model_files *files = files_open(manifest, false, &error);
    pool *workers = pool_new(2, NULL, &error);
    require(settings.kernels && files && workers);
    vision_tower *tower = vision_tower_open(design, files, workers, &settings, &error);
    require(tower);
    float *features = new_floats(count, design->width);
    float *embeddings = new_floats(count / CELL_PATCHES, text->width);
    start = clock_seconds();
    require(tower_run(tower, &grid, patches, features, embeddings, &error));
    fprintf(stderr, "tower: %.3f s\n", clock_seconds() - start);
    write_if(strcmp(argv[3], "features") == 0, features, count, design->width);
    write_if(true, embeddings, count / CELL_PATCHES, text->width);
}
