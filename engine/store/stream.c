#include "store/stream.h"

#include <libdeflate.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "kernels/tile.h"
#include "os/memory.h"
#include "store/extents.h"
#include "store/reader.h"

enum { PIECE_BYTES = 4 * MIB, MAX_SLOTS = 8 };

typedef struct {
    read_job job;
    const model_files *files;
    weight *owner;
    int row;
    stored_matrix stored;
    extent_list extents;
    uint8_t *memory;
} ring_slot;

struct stream {
    stream_settings settings;
    weight *const *weights;
    int count;
    int next_weight, next_row;  // the first piece not yet asked for
    ring_slot slots[MAX_SLOTS];
    int slot_count, oldest, filled;
    uint8_t *memory;
    int64_t slot_bytes, bytes_read;
    uint32_t checksum;  // of the pieces so far of the weight in use
    reader *disk;
};

// A piece holds whole tiles and whole rows of scales.
static int piece_rows(const weight *w, bool endless) {
    const matrix_layout *layout = &w->stored.layout;
    if (w->whole && endless) return layout->rows;
    int64_t unit = TILE_ROWS;
    while (unit % layout->group_rows && unit < layout->rows) unit += TILE_ROWS;
    return (int)MIN(layout->rows, MAX(1, PIECE_BYTES / layout->stride / unit) * unit);
}

int64_t stream_slot_bytes(const weight *w, bool endless) {
    matrix_layout piece = w->stored.layout;
    piece.rows = piece_rows(w, endless);
    int64_t bytes = layout_value_bytes(&piece) + layout_scale_bytes(&piece);
    return ROUND_UP(bytes, FILE_ALIGNMENT) + 3 * FILE_ALIGNMENT;  // for two unaligned extents
}

int stream_slots(bool endless) {
    return endless ? MAX_SLOTS : MAX_SLOTS / 2;
}

static bool read_piece(read_job *job, waste_error *error) {
    ring_slot *slot = (ring_slot *)job;
    return extents_read(&slot->extents, slot->files, slot->memory, error);
}

stream *stream_open(weight *const *weights, int count, const stream_settings *settings,
                    waste_error *error) {
    stream *s = calloc(1, sizeof *s);
    if (!s) return (void)fail_memory(error), NULL;
    s->settings = *settings, s->weights = weights, s->count = count;
    s->slot_count = stream_slots(settings->endless);
    for (int i = 0; i < count; i++)
        s->slot_bytes = MAX(s->slot_bytes, stream_slot_bytes(weights[i], settings->endless));
    s->memory = memory_map(s->slot_count * s->slot_bytes);
    if (s->memory ? !(s->disk = reader_new(error)) : !fail_memory(error)) {
        stream_close(s);
        return NULL;
    }
    for (int i = 0; i < s->slot_count; i++) {
        s->slots[i].job.run = read_piece;
        s->slots[i].files = settings->files;
        s->slots[i].memory = s->memory + i * s->slot_bytes;
    }
    return s;
}

void stream_close(stream *s) {
    if (!s) return;
    reader_free(s->disk);
    memory_unmap(s->memory, s->slot_count * s->slot_bytes);
    free(s);
}

static void fill_ring(stream *s) {
    while (s->filled < s->slot_count && s->next_weight < s->count) {
        ring_slot *slot = &s->slots[(s->oldest + s->filled++) % s->slot_count];
        weight *w = s->weights[s->next_weight];
        int rows = MIN(piece_rows(w, s->settings.endless), w->stored.layout.rows - s->next_row);
        slot->owner = w, slot->row = s->next_row;
        slot->stored = stored_rows(&w->stored, slot->row, rows);
        slot->extents = extents_of_matrices(&slot->stored, 1);
        s->bytes_read += extents_bytes(&slot->extents);
        reader_submit(s->disk, &slot->job, false);
        s->next_row += rows;
        if (s->next_row < w->stored.layout.rows) continue;
        s->next_row = 0;
        if (++s->next_weight == s->count && s->settings.endless) s->next_weight = 0;
    }
}

static void drop_oldest(stream *s) {
    ring_slot *slot = &s->slots[s->oldest];
    if (reader_withdraw(s->disk, &slot->job)) s->bytes_read -= extents_bytes(&slot->extents);
    reader_await(s->disk, &slot->job);
    s->oldest = (s->oldest + 1) % s->slot_count;
    s->filled--;
}

// Makes the piece the oldest in the ring. That drops the one used last, and any that were skipped.
static ring_slot *advance_to(stream *s, const weight *w, int row) {
    while (s->filled && (s->slots[s->oldest].owner != w || s->slots[s->oldest].row != row))
        drop_oldest(s);
    if (!s->filled) {
        for (s->next_weight = 0; s->weights[s->next_weight] != w;) s->next_weight++;
        s->next_row = row;
    }
    fill_ring(s);
    return &s->slots[s->oldest];
}

static bool verify_piece(stream *s, weight *w, int row, const matrix *piece, waste_error *error) {
    if (!s->settings.verify || w->verified || w->stored.checksum < 0) return true;
    s->checksum =
        libdeflate_crc32(row ? s->checksum : 0, piece->values, layout_value_bytes(&piece->layout));
    if (row + piece->layout.rows < w->stored.layout.rows) return true;
    return w->verified = verify_checksum(s->settings.files, &w->stored, s->checksum, error);
}

bool stream_piece(stream *s, weight *w, int row, matrix *piece, waste_error *error) {
    ring_slot *slot = advance_to(s, w, row);
    bool ok = reader_collect(s->disk, &slot->job, error);
    *piece = extents_matrix(&slot->extents, slot->memory, &slot->stored);
    return ok && verify_piece(s, w, row, piece, error);
}

int64_t stream_bytes_read(const stream *s) {
    return s->bytes_read;
}
