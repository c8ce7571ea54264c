// The encoders of every kernel set: equal bytes, and the error that each format should reach.
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "check.h"
#include "kernels/kernels.h"
#include "kernels/trellis.h"

enum { MAX_COLUMNS = 1024 };

static float weights[TILE_ROWS][MAX_COLUMNS], decoded[TILE_ROWS][MAX_COLUMNS];
static block_column columns[MAX_COLUMNS], scratch[MAX_COLUMNS], peaks;

typedef struct {
    uint8_t values[TILE_ROWS * MAX_COLUMNS], scales[2 * TILE_ROWS * MAX_COLUMNS / TILE_COLUMNS];
} encoding;

static float gaussian(void) {
    double radius = sqrt(-2 * log((1 + random_below(1 << 30)) * 0x1p-30));
    return (float)(radius * cos(M_PI * random_below(1 << 30) * 0x1p-30));
}

// Rows differ a thousandfold in size, and the second is zero.
static void fill_weights(void) {
    for (int r = 0; r < TILE_ROWS; r++)
        for (int c = 0; c < MAX_COLUMNS; c++)
            weights[r][c] = r == 1 ? 0 : gaussian() * (r % 8 ? 1.f : 0.001f);
}

static void read_weights(const kernel_set *k, int rows, int width) {
    matrix source = {.layout = layout_of(FORMAT_F32, rows, width, 0, 1), (uint8_t *)weights};
    source.layout.stride = sizeof *weights;
    k->encoders.read_block(&source, columns, &peaks);
}

static matrix encode_everywhere(matrix_layout layout) {
    static encoding first, other;
    for (int set = 0; kernels_available(set); set++) {
        const kernel_set *k = kernels_available(set);
        encoding *out = memset(set ? &other : &first, 0, sizeof first);
        read_weights(k, layout.rows, layout.columns);
        if (layout.format == FORMAT_TRELLIS)
            k->encoders.encode_trellis(columns, &layout, scratch, out->values, out->scales);
        else
            k->encoders.encode_groups(columns, &layout, out->values, out->scales);
        CHECK(memcmp(out, &first, sizeof first) == 0);
    }
    return (matrix){.layout = layout, .values = first.values, .scales = first.scales};
}

static double relative_error(const matrix *m) {
    double error = 0, size = 0;
    for (int r = 0; r < m->layout.rows; r++) {
        matrix_read_row(m, r, 0, m->layout.columns, decoded[r]);
        for (int c = 0; c < m->layout.columns; c++) {
            CHECK(r != 1 || decoded[r][c] == 0);
            error += pow(decoded[r][c] - weights[r][c], 2), size += pow(weights[r][c], 2);
        }
    }
    return sqrt(error / size);
}

// Integer tiles times rotated activations, against the decoded weights times plain ones.
static void check_rotated_product(const matrix *m) {
    float x[MAX_COLUMNS], out[TILE_ROWS];
    quantized_group groups[MAX_COLUMNS / TILE_COLUMNS];
    for (int c = 0; c < MAX_COLUMNS; c++) x[c] = gaussian();
    for (int set = 0; kernels_available(set); set++) {
        const kernel_set *k = kernels_available(set);
        k->quantize_rotated(x, m->layout.columns, tile_span(m), groups, 1);
        k->multiply(m, &(operand){.groups = groups, .group_stride = 1, .count = 1}, out, 0);
        for (int r = 0; r < m->layout.rows; r++) {
            double sum = 0, squares = 0;
            for (int c = 0; c < m->layout.columns; c++)
                sum += decoded[r][c] * x[c], squares += pow(decoded[r][c], 2);
            CHECK(fabs(out[r] - sum) <= 0.04 * sqrt(squares));
        }
    }
}

static void check_formats(int rows, int width, double slack) {
    static const double trellis_errors[] = {[2] = 0.31, [3] = 0.157, [4] = 0.08};
    fill_weights();
    for (int bits = TRELLIS_LEAST_BITS; bits <= TRELLIS_MOST_BITS; bits++) {
        matrix m = encode_everywhere(layout_of_trellis(bits, rows, width));
        CHECK(relative_error(&m) < trellis_errors[bits] * slack);
        check_rotated_product(&m);
    }
    matrix q4 = encode_everywhere(layout_of(FORMAT_Q4, rows, width, TILE_COLUMNS, 1));
    CHECK(relative_error(&q4) < 0.115 * slack);
    matrix q8 = encode_everywhere(layout_of(FORMAT_Q8, rows, width, TILE_COLUMNS, 1));
    CHECK(relative_error(&q8) < 0.007 * slack);
}

static void check_nearest(const kernel_set *k, int count) {
    static centre_table table;
    table = (centre_table){.count = count, .steps_per_unit = 1};
    vector_batch batch, remainders;
    for (int j = 0; j < VQ_DIMENSION; j++) {
        for (int r = 0; r < TILE_ROWS; r++)
            batch.dimensions[j].rows[r] = (float)(random_below(255) - 127);
        for (int i = 0; i < count; i++) table.centres[i][j] = (float)(random_below(127) * 2 - 126);
    }
    centres_round(&table);
    uint8_t nearest[TILE_ROWS];
    k->encoders.nearest_centres(&table, &batch, nearest, &remainders);
    for (int r = 0; r < TILE_ROWS; r++) {
        float distances[VQ_ENTRIES] = {0}, left = 0;
        for (int j = 0; j < VQ_DIMENSION; j++) {
            left += powf(remainders.dimensions[j].rows[r], 2);
            for (int i = 0; i < count; i++)
                distances[i] += powf(batch.dimensions[j].rows[r] - table.centres[i][j], 2);
        }
        CHECK(left == distances[nearest[r]]);
        for (int i = 0; i < count; i++)
            CHECK(i < nearest[r] ? distances[i] > left : distances[i] >= left);
    }
}

static void check_halves(void) {
    uint8_t bytes[2];
    for (uint16_t half = 0; half < 0x7BFF; half++) {
        float low = half_to_float(half), high = half_to_float(half + 1);
        CHECK(store_half(bytes, low) == low && bytes[0] + 256 * bytes[1] == half);
        CHECK(store_half(bytes, -(low + high) / 2) == (half % 2 ? -high : -low));
    }
    CHECK(store_half(bytes, 1e9f) == 65504);
}

int main(void) {
    check_halves();
    check_formats(TILE_ROWS, MAX_COLUMNS, 1);
    for (int round = 0; round < 12; round++)
        check_formats(8 + random_below(TILE_ROWS - 7), 20 + random_below(400), 1.25);
    weights[3][77] = NAN;
    for (int set = 0; kernels_available(set); set++) {
        read_weights(kernels_available(set), 5, 100);
        CHECK(peaks.rows[1] == 0 && isfinite(peaks.rows[2]) && isinf(peaks.rows[3]));
        for (int round = 0; round < 8; round++)
            check_nearest(kernels_available(set), round % 2 ? VQ_ENTRIES : 64);
    }
    return 0;
}
