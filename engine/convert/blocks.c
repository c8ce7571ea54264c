#include "convert/blocks.h"

#include <math.h>

static const float LARGEST_QUANTIZED = 32768;

// FP8's scales may begin above the block's first row.
static bool read_stored(worker *w, block_source source, int row, matrix *m) {
    const matrix_layout *whole = &source.stored->layout;
    int rows = MIN(TILE_ROWS, whole->rows - row), lead = row % whole->group_rows;
    stored_matrix part = stored_rows(source.stored, row, rows);
    stored_matrix scaled = stored_rows(source.stored, row - lead, rows + lead);
    size_t value_bytes = layout_value_bytes(&part.layout);
    size_t scale_bytes = layout_scale_bytes(&scaled.layout);
    uint8_t *bytes = worker_memory(w, AREA_STORED, value_bytes + scale_bytes);
    if (!bytes) return false;
    *m = (matrix){part.layout, bytes, bytes + value_bytes, source.books, .row_in_group = lead};
    return files_read(source.files, part.values, value_bytes, bytes, &w->error) &&
           (!scale_bytes ||
            files_read(source.files, scaled.scales, scale_bytes, bytes + value_bytes, &w->error));
}

bool block_read(worker *w, block_source source, int number, worker_area area, weight_block *block) {
    block->columns = worker_memory(w, area, block_bytes(source.stored->layout.columns));
    if (!block->columns || !read_stored(w, source, number * TILE_ROWS, &block->stored))
        return false;
    w->encoders->read_block(&block->stored, block->columns, &block->peaks);
    for (int r = 0; r < block->stored.layout.rows; r++)
        if (isinf(block->peaks.rows[r]))
            return fail(&w->error, WASTE_DAMAGED, "row %d has a weight that is not finite",
                        number * TILE_ROWS + r);
    return true;
}

bool block_read_to_quantize(worker *w, block_source source, int number, weight_block *block) {
    if (!block_read(w, source, number, AREA_WEIGHTS, block)) return false;
    for (int r = 0; r < block->stored.layout.rows; r++)
        if (block->peaks.rows[r] > LARGEST_QUANTIZED)
            return fail(&w->error, WASTE_UNSUPPORTED,
                        "row %d has a weight beyond %d, which cannot be quantized",
                        number * TILE_ROWS + r, (int)LARGEST_QUANTIZED);
    return true;
}
