// With every scale at 1, each set's integer kernels give exactly the sums of plain integer
// arithmetic, even on the extremes that would saturate a narrow accumulator.
#include "base/numbers.h"
#include "check.h"
#include "kernels/kernels.h"

enum { ROWS = 70, COLUMNS = 2 * TILE_COLUMNS, TOKENS = 7 };

static float x[TOKENS][COLUMNS];
static uint8_t values[ROWS * COLUMNS], scales[ROWS * COLUMNS];

// 127 in each span makes its scale 1. The first two tokens hold nothing smaller.
static void fill_tokens(void) {
    for (int t = 0; t < TOKENS; t++)
        for (int c = 0; c < COLUMNS; c++) {
            int extreme = t % 2 ? -127 : 127;
            x[t][c] = (float)(t < 2 || c % SHORTEST_SPAN == 0 ? extreme : random_below(255) - 127);
        }
}

static matrix unscaled_matrix(matrix_format format) {
    static const uint8_t extremes[] = {0x00, 0x7F, 0x80, 0xFF, 0x77}, half_one[] = {0x00, 0x3C};
    matrix_layout layout = layout_of(format, ROWS, COLUMNS, TILE_COLUMNS, TILE_COLUMNS);
    for (size_t i = 0; i < sizeof values; i++) {
        size_t row = i / layout.stride;
        values[i] = row < COUNT_OF(extremes) ? extremes[row] : (uint8_t)random_word();
        scales[i] = format == FORMAT_MXFP4 ? 128 : half_one[i % 2];  // its levels come in halves
    }
    return (matrix){.layout = layout, .values = values, .scales = scales};
}

static void check_sums(const kernel_set *k, const matrix *m, int tokens) {
    quantized_group groups[COLUMNS / TILE_COLUMNS][TOKENS];
    float out[TOKENS][ROWS], weights[COLUMNS];
    for (int t = 0; t < tokens; t++)
        k->quantize(x[t], COLUMNS, tile_span(m), &groups[0][t], TOKENS);
    k->multiply(m, &(operand){.groups = groups[0], .group_stride = TOKENS, .count = tokens}, out[0],
                ROWS);
    for (int r = 0; r < ROWS; r++) {
        matrix_read_row(m, r, 0, COLUMNS, weights);
        for (int t = 0; t < tokens; t++) {
            int32_t sum = 0;
            for (int c = 0; c < COLUMNS; c++) sum += (int32_t)weights[c] * (int32_t)x[t][c];
            CHECK(out[t][r] == (float)sum);
        }
    }
}

int main(void) {
    static const matrix_format formats[] = {FORMAT_Q8, FORMAT_Q4, FORMAT_Q3, FORMAT_MXFP4};
    fill_tokens();
    for (size_t f = 0; f < COUNT_OF(formats); f++) {
        matrix m = unscaled_matrix(formats[f]);
        for (int set = 0; kernels_available(set); set++)
            for (int tokens = 1; tokens <= TOKENS; tokens++)
                check_sums(kernels_available(set), &m, tokens);
    }
    return 0;
}
