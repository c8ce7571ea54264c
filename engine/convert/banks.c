// Writes the banks a layer at a time, with its experts shared among the threads.
#include <stdlib.h>

#include "convert/conversion.h"
#include "convert/vq.h"
#include "store/bank.h"

typedef struct {
    const conversion *c;
    int layer;
    const stored_expert *experts;  // in the source
    stored_expert record;
    vq_encoder *encoders;  // by matrix; NULL without codebooks
    os_output *file;
} bank_job;

static bool fit_matrix(worker *w, const void *context, int which) {
    const bank_job *job = context;
    const inventory *source = &job->c->source;
    job->encoders[which].spec = job->c->plan.experts->spec.vq;
    return vq_fit(w, source->files, job->experts, source->design->routed.experts, which,
                  &job->encoders[which]) ||
           fail_within(&w->error, "%s", EXPERT_MATRIX_NAMES[which]);
}

static bool write_codebooks(const bank_job *job, os_output *file) {
    const vq_spec *vq = &job->encoders->spec;
    for (int i = 0; i < EXPERT_MATRICES * vq->stages; i++) {
        const centre_table *table = &job->encoders[i / vq->stages].stages[i % vq->stages];
        uint8_t book[CODEBOOK_HEADER_BYTES + 2 * VQ_ENTRIES * VQ_DIMENSION];
        for (int n = 0; n < vq->entries * VQ_DIMENSION; n++)
            store_half(book + CODEBOOK_HEADER_BYTES + 2 * n,
                       table->centres[n / VQ_DIMENSION][n % VQ_DIMENSION]);
        int id = job->record.codebook_base + i;
        codebook_seal(vq, id, book);
        if (!output_write(file, id * codebook_bytes(vq), book, codebook_bytes(vq), job->c->error))
            return false;
    }
    return output_sync(file, job->c->error);
}

static bool encode_matrix(worker *w, const bank_job *job, int expert, expert_matrix which,
                          uint8_t *record) {
    block_source source = {.files = job->c->source.files, &job->experts[expert].matrices[which]};
    const stored_matrix *whole = &job->record.matrices[which];
    void *scratch = worker_memory(w, AREA_OTHER_WEIGHTS, block_bytes(whole->layout.columns));
    for (int number = 0; scratch && number < blocks_of(&whole->layout); number++) {
        weight_block block;
        if (!block_read_to_quantize(w, source, number, &block)) return false;
        stored_matrix part = stored_rows(whole, number * TILE_ROWS, block.stored.layout.rows);
        uint8_t *values = record + part.values.offset, *scales = record + part.scales.offset;
        if (job->encoders)
            vq_encode(w, &job->encoders[which], &block, values, scales);
        else if (part.layout.format == FORMAT_TRELLIS)
            w->encoders->encode_trellis(block.columns, &part.layout, scratch, values, scales);
        else
            w->encoders->encode_groups(block.columns, &part.layout, values, scales);
        if (!worker_advance(w, weights_of(&part.layout))) return false;
    }
    return scratch;
}

// A record's padding is never written to, so it stays zero from one expert to the next.
static bool write_expert(worker *w, const void *context, int expert) {
    const bank_job *job = context;
    int64_t stride = job->record.record_bytes;
    uint8_t *record = worker_memory(w, AREA_OUTPUT, stride);
    if (!record) return false;
    for (const stored_matrix *m = job->experts[expert].matrices;
         m < job->experts[expert].matrices + EXPERT_MATRICES; m++)
        file_will_need(files_get(job->c->source.files, m->values.file), m->values.offset,
                       layout_value_bytes(&m->layout));
    for (expert_matrix which = 0; which < EXPERT_MATRICES; which++)
        if (!encode_matrix(w, job, expert, which, record))
            return fail_within(&w->error, "expert %d: %s", expert, EXPERT_MATRIX_NAMES[which]);
    record_seal(&job->c->plan.experts->spec, &job->record, job->layer, expert, record);
    return output_write(job->file, expert * stride, record, stride, &w->error);
}

// Its codebooks are on disk before the bank has its name.
static bool write_bank(conversion *c, bank_job *job, os_output *books) {
    const routed_spec *routed = &c->source.design->routed;
    int64_t memory = job->record.record_bytes +
                     3 * (int64_t)block_bytes(MAX(routed->width, routed->inner_width));
    if (books && !(workforce_run(&c->force, EXPERT_MATRICES, memory, fit_matrix, job, c->error) &&
                   write_codebooks(job, books)))
        return false;
    job->file = target_begin(&c->folder, name_of_bank(job->layer).text, c->error);
    if (job->file && workforce_run(&c->force, routed->experts, memory, write_expert, job, c->error))
        return target_commit(&c->folder, job->file, c->plan.bank_bytes, c->error);
    output_close(job->file);
    return false;
}

bool bank_is_written(const conversion *c, int layer, int bank) {
    return target_size(&c->folder, name_of_bank(layer).text, false) == c->plan.bank_bytes &&
           c->kept_book_bytes >= (bank + 1) * c->plan.layer_book_bytes;
}

static bool write_each_bank(conversion *c, vq_encoder *encoders, os_output *books) {
    const blueprint *design = c->source.design;
    for (int layer = 0, bank = 0; layer < design->layer_count; layer++) {
        bank_job job = {c, layer, design->layers[layer].experts, c->plan.record, encoders, NULL};
        if (!job.experts) continue;
        job.record.codebook_base = codebook_base(&c->plan, bank);
        if (!bank_is_written(c, layer, bank++) && !write_bank(c, &job, books))
            return fail_within(c->error, "layer %d", layer);
    }
    return true;
}

bool write_banks(conversion *c) {
    if (!c->plan.layer_book_bytes) return write_each_bank(c, NULL, NULL);
    vq_encoder *encoders = calloc(EXPERT_MATRICES, sizeof *encoders);
    if (!encoders) return fail_memory(c->error);
    os_output *books = target_begin(&c->folder, CODEBOOK_FILE, c->error);
    bool ok = books && write_each_bank(c, encoders, books);
    free(encoders);
    int64_t bytes = c->source.routed_layers * c->plan.layer_book_bytes;
    if (ok) return target_commit(&c->folder, books, bytes, c->error);
    output_close(books);
    return false;
}
