// How a matrix of weights lies in memory or in a file. Rows are outputs and columns are inputs.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    // Stored row by row.
    FORMAT_F32,
    FORMAT_F16,
    FORMAT_BF16,
    FORMAT_FP8,  // E4M3, with an f32 scale for each block of `group_rows` by `group`
    FORMAT_Q8,   // this and the next two have an f16 scale for each `group` columns of a row
    FORMAT_Q4,
    FORMAT_Q3,
    FORMAT_MXFP4,  // an exponent byte for each 32 columns of a row
    // Stored in blocks of 64 rows, with an f16 scale for each row.
    FORMAT_VQ,
    FORMAT_TRELLIS,  // multiplies in integers only what quantize_rotated() gives
} matrix_format;

typedef struct {
    matrix_format format;
    int rows, columns;
    int group, group_rows;  // the columns and rows that share a scale
    int64_t stride;         // bytes from one row's values to the next row's, or 1/64 of a block
    int64_t scale_stride;   // bytes from one row of scales to the next; 0 without scales
    int trellis_bits;
} matrix_layout;

// The vector quantizer's parameters: each run of `dimension` weights is the sum of one entry from
// each of `stages` codebooks.
typedef struct {
    int stages, dimension, entries, index_bits;
} vq_spec;

typedef struct codebooks codebooks;

// Neither pointer need be aligned.
typedef struct {
    matrix_layout layout;
    const uint8_t *values, *scales;
    const codebooks *books;  // FORMAT_VQ only
    int row_in_group;        // of the first row, within the `group_rows` that share its scales
    bool packed;             // rearranged by a kernel set, for that set alone
} matrix;

// The layout of a stored matrix with no gaps between its rows. `group` and `group_rows` matter
// only to the formats that leave them open.
matrix_layout layout_of(matrix_format format, int rows, int columns, int group, int group_rows);
matrix_layout layout_of_vq(const vq_spec *spec, int rows, int columns);
matrix_layout layout_of_trellis(int bits, int rows, int columns);

// From the first byte of the values, or of the scales, to the last.
int64_t layout_value_bytes(const matrix_layout *layout);
int64_t layout_scale_bytes(const matrix_layout *layout);

// A range of rows. In a packed matrix or one stored in blocks, `first` is a multiple of 64.
matrix matrix_rows(const matrix *m, int first, int count);

// The reference decoder of every stored format: `count` weights of a row, from column `first`.
void matrix_read_row(const matrix *m, int row, int first, int count, float *weights);

float half_to_float(uint16_t half);
// Stores the nearest finite f16, and gives its value.
float store_half(uint8_t *target, float value);
