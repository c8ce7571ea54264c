// Writes trunk.bin a tensor at a time, with its blocks shared among the threads.
#include <libdeflate.h>
#include <stdlib.h>

#include "convert/conversion.h"

// The most work that a kill can undo, but for the tensor in hand.
static const double RECORD_SECONDS = 2;

typedef struct {
    const model_files *files;
    const trunk_entry *entry;
    os_output *file;
} tensor_job;

static void copy_floats(const block_column *columns, const matrix_layout *layout, float *rows) {
    for (int c = 0; c < layout->columns; c++)
        for (int r = 0; r < layout->rows; r++)
            rows[(size_t)r * layout->columns + c] = columns[c].rows[r];
}

static bool write_block(worker *w, const void *context, int number) {
    const tensor_job *job = context;
    const trunk_entry *e = job->entry;
    block_source source = {.files = job->files, &e->source};
    bool as_floats = e->layout.format == FORMAT_F32;
    weight_block block;
    if (as_floats ? !block_read(w, source, number, AREA_WEIGHTS, &block)
                  : !block_read_to_quantize(w, source, number, &block))
        return false;
    stored_matrix whole = {e->layout, .values.offset = e->offset,
                           .scales.offset = e->offset + layout_value_bytes(&e->layout)};
    stored_matrix part = stored_rows(&whole, number * TILE_ROWS, block.stored.layout.rows);
    size_t value_bytes = layout_value_bytes(&part.layout);
    size_t scale_bytes = layout_scale_bytes(&part.layout);
    uint8_t *bytes = worker_memory(w, AREA_OUTPUT, value_bytes + scale_bytes);
    if (!bytes) return false;
    if (as_floats)
        copy_floats(block.columns, &part.layout, (float *)bytes);
    else
        w->encoders->encode_groups(block.columns, &part.layout, bytes, bytes + value_bytes);
    return output_write(job->file, part.values.offset, bytes, value_bytes, &w->error) &&
           output_write(job->file, part.scales.offset, bytes + value_bytes, scale_bytes,
                        &w->error) &&
           worker_advance(w, weights_of(&part.layout));
}

// Blocks end in any order, so the checksum comes from reading them back.
static bool add_checksum(conversion *c, os_file *written, const trunk_entry *e) {
    uint8_t *part = malloc(MIB);
    bool ok = part || fail_memory(c->error);
    uint32_t checksum = 0;
    for (int64_t done = 0; ok && done < e->bytes; done += MIB) {
        size_t size = (size_t)MIN(e->bytes - done, MIB);
        ok = file_read(written, e->offset + done, size, size, part, c->error);
        if (ok) checksum = libdeflate_crc32(checksum, part, size);
    }
    free(part);
    if (ok) buffer_append(&c->folder.checksums, &checksum, sizeof checksum);
    return ok && (!c->folder.checksums.failed || fail_memory(c->error));
}

static bool write_tensor(conversion *c, os_output *file, os_file *written, int index) {
    const trunk_entry *e = &c->plan.entries[index];
    int64_t memory = 3 * (int64_t)block_bytes(e->layout.columns);
    tensor_job job = {c->source.files, e, file};
    return (workforce_run(&c->force, blocks_of(&e->layout), memory, write_block, &job, c->error) &&
            add_checksum(c, written, e)) ||
           fail_within(c->error, "tensor %s", c->source.trunk[index].listed->name);
}

static bool record_progress(conversion *c, os_output *file, waste_error *error) {
    return output_sync(file, error) && target_record(&c->folder, error);
}

static bool write_tensors(conversion *c, os_output *file, os_file *written) {
    double recorded_at = clock_seconds();
    for (int i = target_checksum_count(&c->folder); i < c->source.trunk_count; i++) {
        if (!write_tensor(c, file, written, i)) {
            record_progress(c, file, &(waste_error){0});
            return false;
        }
        if (clock_seconds() - recorded_at < RECORD_SECONDS) continue;
        if (!record_progress(c, file, c->error)) return false;
        recorded_at = clock_seconds();
    }
    return record_progress(c, file, c->error);
}

bool write_trunk(conversion *c) {
    os_output *file = target_begin(&c->folder, TRUNK_FILE, c->error);
    os_file *written = file ? file_open(output_path(file), false, c->error) : NULL;
    bool ok = written && write_tensors(c, file, written);
    file_close(written);
    if (ok) return target_commit(&c->folder, file, c->plan.trunk_bytes, c->error);
    output_close(file);
    return false;
}
