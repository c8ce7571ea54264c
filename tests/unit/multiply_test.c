// Every kernel set's matrix products, in every format, against the reference decoder.
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "check.h"
#include "kernels/codebooks.h"
#include "kernels/kernels.h"

enum { MAX_TOKENS = 270, MAX_COLUMNS = 448, MAX_ROWS = 440 };
enum { MAX_GROUPS = DIVIDE_UP(MAX_COLUMNS, TILE_COLUMNS) };

static float x[MAX_TOKENS][MAX_COLUMNS], weights[MAX_ROWS][MAX_COLUMNS];
static float out[MAX_TOKENS][MAX_COLUMNS], again[MAX_TOKENS][MAX_COLUMNS];
static quantized_group groups[MAX_GROUPS][MAX_TOKENS];

// Of the exact size and at an odd address, so that a sanitizer sees any read past the end.
static uint8_t *random_bytes(int64_t size) {
    uint8_t *bytes = (uint8_t *)malloc(size + 1) + 1;
    for (int64_t i = 0; i < size; i++) bytes[i] = (uint8_t)random_word();
    return bytes;
}

// Keeps the exponents in a sane range, by way of each number's top byte.
static void tame(uint8_t *bytes, int64_t size, int width, int mask, int base) {
    for (int64_t i = width - 1; i < size; i += width)
        bytes[i] = (uint8_t)((bytes[i] & mask) + base);
}

static matrix random_matrix(matrix_layout layout, const codebooks *books) {
    int64_t size = layout_value_bytes(&layout), scale_size = layout_scale_bytes(&layout);
    uint8_t *values = random_bytes(size), *scales = random_bytes(scale_size);
    switch (layout.format) {
    case FORMAT_F32: tame(values, size, 4, 0x81, 0x3E); break;
    case FORMAT_BF16: tame(values, size, 2, 0x81, 0x3E); break;
    case FORMAT_F16: tame(values, size, 2, 0xBF, 0); break;
    case FORMAT_FP8: tame(values, size, 1, 0xBF, 0), tame(scales, scale_size, 4, 1, 0x3E); break;
    case FORMAT_MXFP4: tame(scales, scale_size, 1, 3, 120); break;
    default: tame(scales, scale_size, 2, 0x0F, 0);  // a quarter of these are subnormal
    }
    return (matrix){.layout = layout, .values = values, .scales = scales, .books = books};
}

static codebooks *random_books(vq_spec spec) {
    size_t size = codebooks_bytes(&spec);
    static _Alignas(64) uint8_t memory[1 << 17];
    CHECK(size <= sizeof memory);
    codebooks *books = codebooks_place(memset(memory, 0, size), &spec);
    for (int i = 0; i < spec.stages * spec.entries * spec.dimension; i++)
        books->vectors[i] = random_float();
    codebooks_round(books);
    return books;
}

// Makes the reference decoder give the weights of the integer tiles.
static void adopt_rounding(codebooks *books) {
    for (int i = 0; i < books->spec.stages * books->spec.entries; i++)
        for (int place = 0; place < VQ_DIMENSION; place++) {
            const vq_stage *stage = &books->stages[i / books->spec.entries];
            float rounded = stage->by_dimension[place][i % books->spec.entries] * books->step;
            float *value = &books->vectors[i * VQ_DIMENSION + tile_column(place)];
            CHECK(fabsf(*value - rounded) <= 0.501f * books->step);
            *value = rounded;
        }
}

static void adopt_quantization(int tokens, int columns, int span) {
    for (int t = 0; t < tokens; t++)
        for (int place = 0; place < ROUND_UP(columns, TILE_COLUMNS); place++) {
            const quantized_group *group = &groups[place / TILE_COLUMNS][t];
            float step = group->scales[place % TILE_COLUMNS / span];
            float rounded = group->values[place % TILE_COLUMNS] * step;
            int column = tile_column(place);
            CHECK(fabsf((column < columns ? x[t][column] : 0) - rounded) <= 0.501f * step);
            if (column < columns) x[t][column] = rounded;
        }
}

static void check_close(const matrix *m, int tokens, bool transposed) {
    int rows = m->layout.rows, columns = m->layout.columns;
    for (int r = 0; r < rows; r++) matrix_read_row(m, r, 0, columns, weights[r]);
    for (int t = 0; t < tokens; t += 1 + t / 8)
        for (int i = 0; i < (transposed ? columns : rows); i++) {
            double sum = 0, size = 0;
            for (int k = 0; k < (transposed ? rows : columns); k++) {
                double term = (double)x[t][k] * (transposed ? weights[k][i] : weights[i][k]);
                sum += term, size += fabs(term);
            }
            CHECK(fabs(out[t][i] - sum) <= 2e-6 * size + 1e-12);
        }
}

// The same bits for each token alone, whichever kernel that takes.
static void check_alone(const kernel_set *k, const matrix *m, operand input) {
    for (int t = 0, tokens = input.count; t < tokens; t += 1 + t / 2) {
        input.chosen = &t, input.count = 1;
        k->multiply(m, &input, again[t], MAX_COLUMNS);
        CHECK(memcmp(out[t], again[t], m->layout.rows * sizeof(float)) == 0);
    }
}

static void check_product(const kernel_set *k, const matrix *m, operand input) {
    k->multiply(m, &input, out[0], MAX_COLUMNS);
    check_close(m, input.count, false);
    check_alone(k, m, input);
    matrix packed = {.packed = true};
    if (!packed_layout(&m->layout, &packed.layout)) return;
    static _Alignas(64) uint8_t values[(MAX_ROWS + TILE_ROWS) * MAX_COLUMNS * 4], scales[1 << 13];
    k->pack(m, values, scales);
    packed.values = values, packed.scales = scales;
    check_alone(k, &packed, input);
    k->multiply(&packed, &input, out[0], MAX_COLUMNS);
    check_alone(k, m, input);
}

static void check_matrix(const kernel_set *k, matrix_layout layout, codebooks *books, int tokens) {
    matrix m = random_matrix(layout, books);
    for (int t = 0; t < tokens; t++)
        for (int c = 0; c < MAX_COLUMNS; c++) x[t][c] = random_float() * (float)(1 + c % 5);
    operand input = {x[0], NULL, MAX_COLUMNS, MAX_TOKENS, NULL, tokens, false};
    check_product(k, &m, input);
    k->multiply_transposed(&m, &input, out[0], MAX_COLUMNS);
    check_close(&m, tokens, true);
    int span = layout.format == FORMAT_TRELLIS ? 0 : tile_span(&m);  // see encoders_test.c
    if (span) {
        for (int t = 0; t < tokens; t++)
            k->quantize(x[t], layout.columns, span, &groups[0][t], MAX_TOKENS);
        adopt_quantization(tokens, layout.columns, span);
        if (books) adopt_rounding(books);
        input.groups = groups[0];
        check_product(k, &m, input);
    }
    free((uint8_t *)m.values - 1);
    free((uint8_t *)m.scales - 1);
}

static void check_set(const kernel_set *k, int round) {
    static const vq_spec specs[] = {{3, 8, 256, 8}, {2, 8, 256, 8}, {4, 8, 64, 6},
                                    {6, 8, 16, 8},  {3, 8, 32, 8},  {2, 4, 256, 8}};
    static const int group_sizes[] = {128, 128, 128, 256, 20};
    int tokens = round ? 1 + random_below(14) : MAX_TOKENS;
    int rows = round == 1 ? MAX_ROWS : 1 + random_below(round ? MAX_ROWS : 70);
    for (matrix_format format = FORMAT_F32; format < FORMAT_VQ; format++) {
        int columns = 1 + random_below(MAX_COLUMNS), group = group_sizes[round % 5];
        if (format == FORMAT_MXFP4) columns = ROUND_UP(columns, 32);
        check_matrix(k, layout_of(format, rows, columns, group, group), NULL, tokens);
    }
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        int columns = 8 * (1 + random_below(MAX_COLUMNS / 8));
        check_matrix(k, layout_of_vq(&specs[i], rows, columns), random_books(specs[i]), tokens);
    }
    check_matrix(k, layout_of_trellis(2 + round % 3, rows, 1 + random_below(MAX_COLUMNS)), NULL,
                 tokens);
}

// The worked examples of the formats' specifications.
static void check_reference(void) {
    static const struct {
        matrix_format format;
        uint8_t values[4], scale[4];
        float weights[4];
    } examples[] = {
        {FORMAT_Q4, {0xB1, 0x88}, {0, 0x3C}, {-7, 3, 0, 0}},
        {FORMAT_Q3, {0x88, 0xC6, 0xFA}, {0, 0x40}, {-8, -6, -4, -2}},
        {FORMAT_Q8, {0x80, 1, 0, 0x7F}, {1, 0}, {-0x1p-17f, 0x1p-24f, 0, 127 * 0x1p-24f}},
        {FORMAT_MXFP4, {22, 185}, {121}, {0.0625f, 0.0078125f, -0.0078125f, -0.0234375f}},
        {FORMAT_FP8, {0x7E, 0x01, 0xB8, 0}, {0, 0, 0x80, 0x3F}, {448, 0x1p-9f, -1, 0}},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        matrix m = {.layout = layout_of(examples[i].format, 1, 4, 128, 128),
                    .values = examples[i].values,
                    .scales = examples[i].scale};
        matrix_read_row(&m, 0, 0, 4, weights[0]);
        for (int c = 0; c < 4; c++) CHECK(weights[0][c] == examples[i].weights[c]);
    }
}

int main(void) {
    check_reference();
    for (int set = 0; kernels_available(set); set++)
        for (int round = 0; round < 8; round++) check_set(kernels_available(set), round);
    return 0;
}
