#include "model/vision/patches.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "model/vision/resample.h"

static void set_size(patch_grid *grid, int width, int height) {
    grid->width = MAX(width, 1);
    grid->height = MAX(height, 1);
    grid->columns = DIVIDE_UP(grid->width, MERGE * PATCH_SIDE) * MERGE;
    grid->rows = DIVIDE_UP(grid->height, MERGE * PATCH_SIDE) * MERGE;
}

bool patches_plan(const patch_spec *spec, waste_bytes file, int max_positions, patch_grid *grid,
                  waste_error *error) {
    if (!image_read_header(file, &grid->file, error)) return false;
    int width = grid->file.width, height = grid->file.height, longer = MAX(width, height);
    int whole_patches = MAX(width / PATCH_SIDE, 1) * MAX(height / PATCH_SIDE, 1);
    double side_limit = spec->side_limit * PATCH_SIDE;
    double scale = fmin(sqrt((double)spec->patch_limit / whole_patches), side_limit / longer);
    scale = fmin(scale, 1);
    set_size(grid, (int)(scale * width), (int)(scale * height));
    // Moonshot's limit comes before padding, which can pass it. Ours takes the largest that fits.
    for (int64_t side = MAX(grid->width, grid->height) - 1;
         side > 0 && patches_count(grid) / CELL_PATCHES > max_positions; side--)
        set_size(grid, (int)(width * side / longer), (int)(height * side / longer));
    return true;
}

int64_t patches_working_bytes(const patch_grid *grid) {
    return grid->file.decoding_bytes + resample_bytes(&grid->file, grid->width, grid->height);
}

// In float, as Moonshot's is: other arithmetic truncates some pixels differently.
static float visible_value(const patch_spec *spec, const uint8_t *pixel, int channel, int x,
                           int y) {
    float opacity = (float)pixel[3] / UINT8_MAX;
    float backdrop = (float)spec->backdrop[(x / spec->square + y / spec->square) % 2];
    return truncf(opacity * (float)pixel[channel] + (1 - opacity) * backdrop);
}

static void cut_patch(const patch_spec *spec, const patch_grid *grid, const uint8_t *pixels,
                      int left, int top, float *out) {
    for (int channel = 0; channel < 3; channel++) {
        for (int y = top; y < top + PATCH_SIDE; y++) {
            for (int x = left; x < left + PATCH_SIDE; x++) {
                float value = 0;
                if (x < grid->width && y < grid->height)
                    value = visible_value(spec, pixels + 4 * ((size_t)y * grid->width + x), channel,
                                          x, y);
                *out++ = (value / UINT8_MAX - spec->mean[channel]) / spec->deviation[channel];
            }
        }
    }
}

bool patches_cut(const patch_spec *spec, waste_bytes file, const patch_grid *grid, float *patches,
                 waste_error *error) {
    pixel_view view;
    void *decoded = image_decode(file, &grid->file, &view, error);
    if (!decoded) return false;
    uint8_t *pixels = resample(&view, grid->width, grid->height);
    image_free(decoded);
    if (!pixels) return fail_memory(error);
    for (int i = 0; i < patches_count(grid); i++)
        cut_patch(spec, grid, pixels, i % grid->columns * PATCH_SIDE,
                  i / grid->columns * PATCH_SIDE, patches + (size_t)i * PATCH_VALUES);
    free(pixels);
    return true;
}
