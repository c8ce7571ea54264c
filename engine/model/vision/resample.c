#include "model/vision/resample.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

enum { WEIGHT_BITS = 22, HALF = 1 << (WEIGHT_BITS - 1), LANES = 4 };

typedef struct {
    int first, count;
    int32_t weights[];
} filter;

// A filter for each target sample along one axis.
typedef struct {
    char *filters;
    size_t stride;
} filter_bank;

static size_t filter_bytes(int from, int to) {
    return sizeof(filter) + (size_t)(2 * DIVIDE_UP(2 * from, to) + 1) * sizeof(int32_t);
}

static filter *filter_at(filter_bank bank, int index) {
    return (filter *)(bank.filters + (size_t)index * bank.stride);
}

// The order of these operations is Pillow's, which decides how weights round.
static double bicubic(int sample, double centre, double scale) {
    double t = fabs((sample - centre + 0.5) * (1 / scale));
    if (t < 1) return (1.5 * t - 2.5) * t * t + 1;
    return t < 2 ? (((t - 5) * t + 8) * t - 4) * -0.5 : 0;
}

static filter_bank make_filters(int from, int to) {
    filter_bank bank = {calloc((size_t)to, filter_bytes(from, to)), filter_bytes(from, to)};
    double scale = (double)from / to;
    for (int j = 0; bank.filters && j < to; j++) {
        filter *f = filter_at(bank, j);
        double centre = (j + 0.5) * scale, total = 0;
        f->first = (int)fmax(centre - 2 * scale + 0.5, 0);
        f->count = (int)fmin(centre + 2 * scale + 0.5, from) - f->first;
        for (int i = 0; i < f->count; i++) total += bicubic(f->first + i, centre, scale);
        for (int i = 0; i < f->count; i++) {
            double weight = bicubic(f->first + i, centre, scale) / total * (1 << WEIGHT_BITS);
            f->weights[i] = (int32_t)(weight + copysign(0.5, weight));
        }
    }
    return bank;
}

// Filters one pixel from a line of them, `stride` bytes apart.
static void apply(const filter *f, const uint8_t *line, size_t stride, uint8_t *out) {
    int32_t sums[LANES] = {HALF, HALF, HALF, HALF};
    line += (size_t)f->first * stride;
    for (int i = 0; i < f->count; i++, line += stride)
        for (int lane = 0; lane < LANES; lane++) sums[lane] += line[lane] * f->weights[i];
    for (int lane = 0; lane < LANES; lane++)
        out[lane] = (uint8_t)MIN(MAX(sums[lane] >> WEIGHT_BITS, 0), UINT8_MAX);
}

// Colours are weighted by opacity while they are mixed, so that clear pixels tint nothing.
static void read_row(const pixel_view *from, int y, bool weigh, uint8_t *row) {
    for (int x = 0; x < from->width; x++, row += LANES) {
        const uint8_t *pixel = from->origin + y * from->down + x * from->across;
        memcpy(row, pixel, 3);
        row[3] = from->channels == 4 ? pixel[3] : UINT8_MAX;
        for (int c = 0; weigh && row[3] != UINT8_MAX && c < 3; c++)
            row[c] = (uint8_t)((row[c] * row[3] + 127) / UINT8_MAX);
    }
}

static void unweigh(uint8_t *pixel) {
    for (int c = 0; pixel[3] != 0 && c < 3; c++)
        pixel[c] = (uint8_t)MIN(UINT8_MAX * pixel[c] / pixel[3], UINT8_MAX);
}

static bool shrink(const pixel_view *from, int width, int height, uint8_t *out) {
    size_t stride = (size_t)width * LANES;
    filter_bank across = make_filters(from->width, width),
                down = make_filters(from->height, height);
    uint8_t *row = malloc((size_t)from->width * LANES);
    uint8_t *narrow = malloc(stride * (size_t)from->height);
    bool ready = across.filters && down.filters && row && narrow;
    for (int y = 0; ready && y < from->height; y++) {
        read_row(from, y, true, row);
        for (int x = 0; x < width; x++)
            apply(filter_at(across, x), row, LANES, narrow + y * stride + (size_t)x * LANES);
    }
    for (int y = 0; ready && y < height; y++) {
        for (int x = 0; x < width; x++, out += LANES) {
            apply(filter_at(down, y), narrow + (size_t)x * LANES, stride, out);
            unweigh(out);
        }
    }
    free(across.filters);
    free(down.filters);
    free(row);
    free(narrow);
    return ready;
}

int64_t resample_bytes(const image_header *from, int width, int height) {
    size_t filters =
        width * filter_bytes(from->width, width) + height * filter_bytes(from->height, height);
    return (int64_t)filters + LANES * (from->width + (int64_t)width * (from->height + height));
}

uint8_t *resample(const pixel_view *from, int width, int height) {
    uint8_t *out = malloc((size_t)width * (size_t)height * LANES);
    if (out && width == from->width && height == from->height) {
        for (int y = 0; y < height; y++) read_row(from, y, false, out + (size_t)y * width * LANES);
    } else if (out && !shrink(from, width, height, out)) {
        free(out);
        return NULL;
    }
    return out;
}
