// Reads every weight of a model, noting what is damaged and how far each tensor is from its source.
#include <libdeflate.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "convert/blocks.h"
#include "convert/inventory.h"
#include "kernels/codebooks.h"
#include "os/memory.h"
#include "store/bank.h"
#include "store/weight.h"

typedef struct {
    inventory model, source;  // the latter is all zeros when there is none
    workforce force;
    int layer;  // whose experts are being read
    codebooks *books[EXPERT_MATRICES];
    waste_finding *slots;  // for the running tasks; one without a name has nothing to say
    buffer findings;
    waste_error *error;
} verification;

typedef struct {
    block_source subject;
    block_source original;  // `stored` is NULL when there is none
    double error_squares, weight_squares;
    int64_t weights_done;
    bool original_failed;
} comparison;

static void add_differences(comparison *c, const weight_block *ours, const weight_block *theirs) {
    float errors[TILE_ROWS] = {0}, sizes[TILE_ROWS] = {0};
    for (int column = 0; column < ours->stored.layout.columns; column++)
        for (int r = 0; r < TILE_ROWS; r++) {
            float wanted = theirs->columns[column].rows[r];
            float error = ours->columns[column].rows[r] - wanted;
            errors[r] += error * error, sizes[r] += wanted * wanted;
        }
    for (int r = 0; r < ours->stored.layout.rows; r++)
        c->error_squares += errors[r], c->weight_squares += sizes[r];
}

static bool read_matrix(worker *w, comparison *c) {
    const stored_matrix *stored = c->subject.stored;
    uint32_t checksum = 0;
    for (int number = 0; number < blocks_of(&stored->layout); number++) {
        weight_block ours, theirs;
        if (!block_read(w, c->subject, number, AREA_WEIGHTS, &ours)) return false;
        if (stored->checksum >= 0)
            checksum = libdeflate_crc32(checksum, ours.stored.values,
                                        layout_value_bytes(&ours.stored.layout));
        if (c->original.stored) {
            c->original_failed = !block_read(w, c->original, number, AREA_OTHER_WEIGHTS, &theirs);
            if (c->original_failed) return false;
            add_differences(c, &ours, &theirs);
        }
        c->weights_done += weights_of(&ours.stored.layout);
        if (!worker_advance(w, weights_of(&ours.stored.layout))) return false;
    }
    return stored->checksum < 0 || verify_checksum(c->subject.files, stored, checksum, &w->error);
}

// Damage is a finding. Any other failure, which the worker holds unless `sound`, ends the work.
static bool note(worker *w, waste_finding *slot, const char *name, bool sound) {
    if (!sound && w->error.status != WASTE_DAMAGED && w->error.status != WASTE_IO) return false;
    slot->name = strdup(name);
    slot->problem = sound ? NULL : strdup(w->error.message);
    return (slot->name && (sound || slot->problem)) || fail_memory(&w->error);
}

static bool examine(worker *w, comparison c, const char *name, waste_finding *slot) {
    bool sound = read_matrix(w, &c);
    if (c.original_failed) return fail_within(&w->error, "the source of %s", name);
    if (sound && !c.original.stored) return true;
    slot->weights = weights_of(&c.subject.stored->layout);
    slot->weight_error = !sound            ? NAN
                         : c.error_squares ? sqrt(c.error_squares / c.weight_squares)
                                           : 0;
    return note(w, slot, name, sound) && worker_advance(w, slot->weights - c.weights_done);
}

// Gives the source's tensor the container's shape, which may be another of the same size.
static bool find_original(const inventory *source, const trunk_item *item, stored_matrix *found) {
    const matrix_layout *shape = &item->stored.layout;
    for (const trunk_item *other = source->trunk; other < source->trunk + source->trunk_count;
         other++) {
        if (strcmp(other->name, item->name) != 0) continue;
        *found = other->stored;
        if (weights_of(&found->layout) != weights_of(shape)) return false;
        if (found->layout.scale_stride) return found->layout.rows == shape->rows;
        found->layout = layout_of(found->layout.format, shape->rows, shape->columns, 0, 1);
        return true;
    }
    return false;
}

static bool verify_tensor(worker *w, const void *context, int index) {
    const verification *v = context;
    const trunk_item *item = &v->model.trunk[index];
    stored_matrix original;
    comparison c = {.subject = {.files = v->model.files, &item->stored}};
    if (v->source.files && find_original(&v->source, item, &original))
        c.original = (block_source){.files = v->source.files, &original};
    v->slots[index].layer = v->slots[index].expert = -1;
    return examine(w, c, item->listed->name, &v->slots[index]);
}

static bool read_record(worker *w, const verification *v, const stored_expert *stored, int expert) {
    uint8_t *record = worker_memory(w, AREA_OUTPUT, stored->record_bytes);
    return record &&
           files_read(v->model.files, stored->record, stored->record_bytes, record, &w->error) &&
           record_check(&v->model.design->routed.banks, stored, v->layer, expert, record, true,
                        &w->error);
}

static bool verify_expert(worker *w, const void *context, int expert) {
    const verification *v = context;
    const stored_expert *stored = &v->model.design->layers[v->layer].experts[expert];
    int64_t weights = v->model.layer_weights / v->model.design->routed.experts;
    waste_finding *slots = v->slots + expert * EXPERT_MATRICES;
    char name[64];
    int length = snprintf(name, sizeof name, "layers.%d.experts.%d", v->layer, expert);
    for (expert_matrix which = 0; which < EXPERT_MATRICES; which++)
        slots[which] = (waste_finding){
            .layer = v->layer, .expert = expert, .weights = weights, .weight_error = NAN};
    if (stored->record_bytes && !read_record(w, v, stored, expert))
        return note(w, slots, name, false) && worker_advance(w, weights);
    if (stored->record_bytes && !v->source.files) return worker_advance(w, weights);
    for (expert_matrix which = 0; which < EXPERT_MATRICES; which++) {
        comparison c = {.subject = {v->model.files, &stored->matrices[which], v->books[which]}};
        if (v->source.files)
            c.original =
                (block_source){.files = v->source.files,
                               &v->source.design->layers[v->layer].experts[expert].matrices[which]};
        snprintf(name + length, sizeof name - length, ".%s", EXPERT_MATRIX_NAMES[which]);
        if (!examine(w, c, name, &slots[which])) return false;
    }
    return true;
}

static void free_strings(waste_finding *finding) {
    free(finding->name);
    free(finding->problem);
}

static bool run_tasks(verification *v, int count, int slots_each, int64_t memory,
                      worker_task *task) {
    v->slots = calloc((size_t)count * slots_each, sizeof *v->slots);
    if (!v->slots) return fail_memory(v->error);
    bool ok = workforce_run(&v->force, count, memory, task, v, v->error);
    for (waste_finding *slot = v->slots; slot < v->slots + count * slots_each; slot++) {
        if (ok && slot->name) buffer_append(&v->findings, slot, sizeof *slot);
        if (!ok || v->findings.failed) free_strings(slot);
    }
    free(v->slots);
    return ok && (!v->findings.failed || fail_memory(v->error));
}

static bool verify_trunk(verification *v) {
    int widest = 0;
    for (int i = 0; i < v->model.trunk_count; i++)
        widest = MAX(widest, v->model.trunk[i].stored.layout.columns);
    return run_tasks(v, v->model.trunk_count, 1, 3 * (int64_t)block_bytes(widest), verify_tensor);
}

static bool verify_layer(verification *v, const stored_expert *experts) {
    const routed_spec *routed = &v->model.design->routed;
    size_t book_bytes = routed->banks.vq.stages ? codebooks_bytes(&routed->banks.vq) : 0;
    uint8_t *memory = book_bytes ? memory_map(EXPERT_MATRICES * book_bytes) : NULL;
    bool ok = memory || !book_bytes || fail_memory(v->error);
    for (expert_matrix which = 0; ok && memory && which < EXPERT_MATRICES; which++) {
        v->books[which] = codebooks_place(memory + which * book_bytes, &routed->banks.vq);
        ok = codebooks_read(v->model.files, &routed->banks, experts->codebook_base, which,
                            v->books[which]->vectors, v->error);
    }
    int64_t each =
        experts->record_bytes + 3 * (int64_t)block_bytes(MAX(routed->width, routed->inner_width));
    ok = ok && run_tasks(v, routed->experts, EXPERT_MATRICES, each, verify_expert);
    memory_unmap(memory, EXPERT_MATRICES * book_bytes);
    return ok;
}

static bool have_same_sizes(const blueprint *a, const blueprint *b) {
    bool same = a->layer_count == b->layer_count && a->width == b->width &&
                a->vocabulary == b->vocabulary && a->routed.experts == b->routed.experts &&
                a->routed.width == b->routed.width &&
                a->routed.inner_width == b->routed.inner_width;
    for (int i = 0; same && i < a->layer_count; i++)
        same = !a->layers[i].experts == !b->layers[i].experts;
    return same;
}

static bool open_source(verification *v, const waste_manifest *source) {
    if (!inventory_open(&v->source, source, v->error)) return false;
    if (source->bank_count)
        return fail(v->error, WASTE_INVALID, "the source, %s, is a container", source->path);
    return have_same_sizes(v->model.design, v->source.design) ||
           fail(v->error, WASTE_INVALID, "%s is not the source of %s: their sizes differ",
                source->path, v->model.manifest->path);
}

bool waste_verify(const waste_manifest *model, const waste_manifest *source,
                  waste_observer observer, waste_findings *findings, waste_error *error) {
    verification v = {.error = error};
    bool ok = workforce_start(&v.force, 0, observer, error) &&
              inventory_open(&v.model, model, error) && (!source || open_source(&v, source));
    v.force.total = inventory_weights(&v.model);
    ok = ok && verify_trunk(&v);
    for (; ok && v.layer < v.model.design->layer_count; v.layer++) {
        const stored_expert *experts = v.model.design->layers[v.layer].experts;
        ok = !experts || verify_layer(&v, experts);
    }
    *findings = (waste_findings){(waste_finding *)v.findings.data,
                                 v.findings.size / sizeof *findings->items};
    if (!ok) waste_findings_free(findings);
    inventory_close(&v.model);
    inventory_close(&v.source);
    return ok;
}

void waste_findings_free(waste_findings *findings) {
    for (size_t i = 0; i < findings->count; i++) free_strings(&findings->items[i]);
    free(findings->items);
    *findings = (waste_findings){0};
}
