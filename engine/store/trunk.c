#include "store/trunk.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "os/memory.h"
#include "store/stream.h"

struct trunk {
    uint8_t *memory;
    int64_t bytes;
    stream *streamed;   // NULL when everything is resident
    weight *weights[];  // the resident ones, and then the rest
};

typedef struct {
    matrix_layout layout;
    bool packed;
    int64_t value_bytes, bytes;
} resident_form;

static resident_form form_of(const weight *w) {
    resident_form form = {.layout = w->stored.layout};
    form.packed = !w->whole && packed_layout(&w->stored.layout, &form.layout);
    int64_t rows = form.packed ? ROUND_UP(form.layout.rows, TILE_ROWS) : form.layout.rows;
    int64_t scale_rows = DIVIDE_UP(rows, form.layout.group_rows);
    form.value_bytes = ROUND_UP(rows * form.layout.stride, 64);
    form.bytes = form.value_bytes + ROUND_UP(scale_rows * form.layout.scale_stride, 64);
    return form;
}

void trunk_needs_add(trunk_needs *needs, const weight *w) {
    needs->resident += form_of(w).bytes;
    needs->loading = MAX(needs->loading, stream_slots(false) * stream_slot_bytes(w, false));
    needs->ring = MAX(needs->ring, stream_slots(true) * stream_slot_bytes(w, true));
}

typedef struct {
    const kernel_set *kernels;
    matrix source, target;  // the same rows
} piece_copy;

static void pack_block(void *context, int index) {
    const piece_copy *copy = context;
    int row = index * TILE_ROWS, rows = MIN(TILE_ROWS, copy->source.layout.rows - row);
    matrix source = matrix_rows(&copy->source, row, rows);
    matrix target = matrix_rows(&copy->target, row, rows);
    copy->kernels->pack(&source, (uint8_t *)target.values, (uint8_t *)target.scales);
}

static void keep_piece(pool *workers, piece_copy *copy) {
    const matrix *source = &copy->source;
    if (copy->target.packed) {
        pool_run(workers, DIVIDE_UP(source->layout.rows, TILE_ROWS), pack_block, copy);
        return;
    }
    memcpy((uint8_t *)copy->target.values, source->values, layout_value_bytes(&source->layout));
    if (source->layout.scale_stride)
        memcpy((uint8_t *)copy->target.scales, source->scales, layout_scale_bytes(&source->layout));
}

static bool load_weight(stream *source, weight *w, const uint8_t *memory,
                        const trunk_settings *settings, waste_error *error) {
    resident_form form = form_of(w);
    w->resident = (matrix){form.layout, memory, memory + form.value_bytes, .packed = form.packed};
    piece_copy copy = {.kernels = settings->kernels};
    for (int row = 0; row < form.layout.rows; row += copy.source.layout.rows) {
        if (settings->cancelled && settings->cancelled(settings->context))
            return fail(error, WASTE_CANCELLED, "interrupted");
        if (!stream_piece(source, w, row, &copy.source, error)) return false;
        copy.target = matrix_rows(&w->resident, row, copy.source.layout.rows);
        keep_piece(settings->workers, &copy);
    }
    return true;
}

static bool load_resident(trunk *t, int count, const trunk_settings *settings, waste_error *error) {
    if (count == 0) return true;
    if (!(t->memory = memory_map(t->bytes))) return fail_memory(error);
    stream_settings once = {settings->files, settings->verify, .endless = false};
    stream *source = stream_open(t->weights, count, &once, error);
    bool ok = source != NULL;
    const uint8_t *memory = t->memory;
    for (int i = 0; ok && i < count; memory += form_of(t->weights[i++]).bytes)
        ok = load_weight(source, t->weights[i], memory, settings, error);
    stream_close(source);
    return ok;
}

trunk *trunk_open(weight *const *weights, int count, const trunk_settings *settings,
                  waste_error *error) {
    trunk *t = calloc(1, sizeof *t + count * sizeof *t->weights);
    if (!t) return (void)fail_memory(error), NULL;
    memcpy(t->weights, weights, count * sizeof *weights);
    int resident = 0;
    while (resident < count && t->bytes + form_of(weights[resident]).bytes <= settings->limit)
        t->bytes += form_of(weights[resident++]).bytes;
    bool ok = load_resident(t, resident, settings, error);
    if (ok && resident < count) {
        stream_settings endless = {settings->files, settings->verify, .endless = true};
        t->streamed = stream_open(t->weights + resident, count - resident, &endless, error);
        ok = t->streamed != NULL;
    }
    if (ok) return t;
    trunk_close(t);
    return NULL;
}

void trunk_close(trunk *t) {
    if (!t) return;
    stream_close(t->streamed);
    memory_unmap(t->memory, t->bytes);
    free(t);
}

bool trunk_piece(trunk *t, weight *w, int row, matrix *piece, waste_error *error) {
    if (!w->resident.values) return stream_piece(t->streamed, w, row, piece, error);
    *piece = matrix_rows(&w->resident, row, w->resident.layout.rows - row);
    return true;
}

int64_t trunk_bytes_read(const trunk *t) {
    return t->bytes + (t->streamed ? stream_bytes_read(t->streamed) : 0);
}
