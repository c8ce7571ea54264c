#include "kernels/matrix.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "kernels/codebooks.h"
#include "kernels/trellis.h"

static int64_t row_bytes(const matrix_layout *layout) {
    int64_t columns = layout->columns, padded = ROUND_UP(columns, layout->group);
    switch (layout->format) {
    case FORMAT_F32: return 4 * columns;
    case FORMAT_F16:
    case FORMAT_BF16: return 2 * columns;
    case FORMAT_FP8: return columns;
    case FORMAT_Q8: return padded;
    case FORMAT_Q4:
    case FORMAT_MXFP4: return padded / 2;
    case FORMAT_Q3: return DIVIDE_UP(3 * padded, 8) + 1;
    case FORMAT_VQ:
    case FORMAT_TRELLIS: break;
    }
    return layout->stride;
}

static int64_t scale_row_bytes(const matrix_layout *layout) {
    static const int scale_bytes[] = {
        [FORMAT_FP8] = 4,   [FORMAT_Q8] = 2, [FORMAT_Q4] = 2,     [FORMAT_Q3] = 2,
        [FORMAT_MXFP4] = 1, [FORMAT_VQ] = 2, [FORMAT_TRELLIS] = 2};
    return scale_bytes[layout->format] * DIVIDE_UP((int64_t)layout->columns, layout->group);
}

matrix_layout layout_of(matrix_format format, int rows, int columns, int group, int group_rows) {
    matrix_layout layout = {format, rows, columns, .group = 1, .group_rows = 1};
    if (format >= FORMAT_FP8) layout.group = format == FORMAT_MXFP4 ? 32 : group;
    if (format == FORMAT_FP8) layout.group_rows = group_rows;
    layout.stride = row_bytes(&layout);
    layout.scale_stride = scale_row_bytes(&layout);
    return layout;
}

matrix_layout layout_of_vq(const vq_spec *spec, int rows, int columns) {
    matrix_layout layout = layout_of(FORMAT_VQ, rows, columns, columns, 1);
    layout.stride = (int64_t)(columns / spec->dimension) * vq_index_bytes(spec);
    return layout;
}

matrix_layout layout_of_trellis(int bits, int rows, int columns) {
    matrix_layout layout = layout_of(FORMAT_TRELLIS, rows, columns, columns, 1);
    layout.stride = ROUND_UP((int64_t)columns, TILE_COLUMNS) / 8 * bits;
    layout.trellis_bits = bits;
    return layout;
}

int64_t layout_value_bytes(const matrix_layout *layout) {
    int64_t rows = layout->rows;
    if (layout->format >= FORMAT_VQ) rows = ROUND_UP(rows, VQ_BLOCK_ROWS);
    return (rows - 1) * layout->stride + row_bytes(layout);
}

int64_t layout_scale_bytes(const matrix_layout *layout) {
    return (layout->rows - 1) / layout->group_rows * layout->scale_stride + scale_row_bytes(layout);
}

matrix matrix_rows(const matrix *m, int first, int count) {
    matrix part = *m;
    part.layout.rows = count;
    part.values += first * m->layout.stride;
    if (!m->layout.scale_stride) return part;
    part.scales += (m->row_in_group + first) / m->layout.group_rows * m->layout.scale_stride;
    part.row_in_group = (m->row_in_group + first) % m->layout.group_rows;
    return part;
}

int tile_span(const matrix *m) {
    switch (m->layout.format) {
    case FORMAT_Q8:
    case FORMAT_Q4:
    case FORMAT_Q3: return m->layout.group % TILE_COLUMNS == 0 ? TILE_COLUMNS : 0;
    case FORMAT_MXFP4: return SHORTEST_SPAN;
    case FORMAT_TRELLIS: return TILE_COLUMNS;
    case FORMAT_VQ: return m->books->spec.dimension == VQ_DIMENSION ? TILE_COLUMNS : 0;
    default: return 0;
    }
}

bool packed_layout(const matrix_layout *stored, matrix_layout *packed) {
    bool is_float = stored->format <= FORMAT_BF16;
    bool is_grouped = stored->format >= FORMAT_Q8 && stored->format <= FORMAT_Q3;
    if (!is_float && !(is_grouped && stored->group == TILE_COLUMNS)) return false;
    *packed = layout_of(stored->format, stored->rows, stored->columns, stored->group, 1);
    // Q3 drops the spare byte that ends its rows.
    packed->stride = is_float ? ROUND_UP(packed->stride, 4) : packed->stride / 4 * 4;
    return true;
}

static float float_of_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

float half_to_float(uint16_t half) {
    uint32_t magnitude = half & 0x7FFFu;
    uint32_t rebias = magnitude >= 0x7C00 ? 255 - 31 : 127 - 15;
    float value = magnitude < 0x400 ? (float)magnitude * 0x1p-24f
                                    : float_of_bits((magnitude << 13) + (rebias << 23));
    return half >> 15 ? -value : value;
}

float store_half(uint8_t *target, float value) {
    float size = fminf(fabsf(value), 65504);
    int exponent = size < 0x1p-14f ? -14 : ilogbf(size);
    // A fraction that rounds up to the next power of two carries into the exponent.
    long half = ((exponent + 14) << 10) + lrintf(ldexpf(size, 10 - exponent));
    if (value < 0) half |= 0x8000;
    target[0] = (uint8_t)half, target[1] = (uint8_t)(half >> 8);
    return half_to_float((uint16_t)half);
}

static uint16_t u16_at(const uint8_t *bytes, int64_t index) {
    return (uint16_t)(bytes[2 * index] | bytes[2 * index + 1] << 8);
}

static float f32_at(const uint8_t *bytes, int64_t index) {
    float value;
    memcpy(&value, bytes + 4 * index, sizeof value);
    return value;
}

static float e4m3_to_float(uint8_t byte) {
    if ((byte & 0x7F) == 0x7F) return NAN;
    return 256 * half_to_float((uint16_t)((byte & 0x80) << 8 | (byte & 0x7F) << 7));
}

static int nibble_at(const uint8_t *bytes, int index) {
    return bytes[index / 2] >> index % 2 * 4 & 15;
}

// The weight before its scale.
static float value_at(matrix_format format, const uint8_t *row, int column) {
    static const float e2m1[16] = {0,    .5f,  1,  1.5f,  2,  3,  4,  6,
                                   -0.f, -.5f, -1, -1.5f, -2, -3, -4, -6};
    switch (format) {
    case FORMAT_F32: return f32_at(row, column);
    case FORMAT_F16: return half_to_float(u16_at(row, column));
    case FORMAT_BF16: return float_of_bits((uint32_t)u16_at(row, column) << 16);
    case FORMAT_FP8: return e4m3_to_float(row[column]);
    case FORMAT_Q8: return (int8_t)row[column];
    case FORMAT_Q4: return (float)(nibble_at(row, column) - 8);
    case FORMAT_Q3: return (float)((u16_at(row + 3 * column / 8, 0) >> 3 * column % 8 & 7) - 4);
    default: return e2m1[nibble_at(row, column)];
    }
}

static float scale_at(const matrix *m, int row, int group) {
    if (!m->layout.scale_stride) return 1;
    const uint8_t *scales = matrix_rows(m, row, 1).scales;
    if (m->layout.format == FORMAT_FP8) return f32_at(scales, group);
    if (m->layout.format == FORMAT_MXFP4) return ldexpf(1, scales[group] - 127);
    return half_to_float(u16_at(scales, group));
}

static float vq_value_at(const matrix *m, int row, int column) {
    const vq_spec *spec = &m->books->spec;
    int in_block = row % VQ_BLOCK_ROWS;
    int64_t place = (int64_t)(column / spec->dimension) * VQ_BLOCK_ROWS + in_block;
    const uint8_t *indices =
        m->values + (row - in_block) * m->layout.stride + place * vq_index_bytes(spec);
    const float *vectors = m->books->vectors + column % spec->dimension;
    float sum = 0;
    for (int stage = 0; stage < spec->stages; stage++) {
        int entry = vq_index(indices, spec->index_bits, stage);
        if (entry < spec->entries)
            sum += vectors[(stage * spec->entries + entry) * spec->dimension];
    }
    return sum;
}

void matrix_read_row(const matrix *m, int row, int first, int count, float *weights) {
    matrix_format format = m->layout.format;
    if (format == FORMAT_TRELLIS) {
        trellis_read_row(m, row, scale_at(m, row, 0), first, count, weights);
        return;
    }
    const uint8_t *values = m->values + row * m->layout.stride;
    int group = m->layout.scale_stride ? m->layout.group : m->layout.columns;
    for (int column = first, end = first + count; column < end;) {
        float scale = scale_at(m, row, column / group);
        for (int stop = MIN(end, (column / group + 1) * group); column < stop; column++)
            *weights++ = scale * (format == FORMAT_VQ ? vq_value_at(m, row, column)
                                                      : value_at(format, values, column));
    }
}
