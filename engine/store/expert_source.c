#include "store/expert_source.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "kernels/codebooks.h"
#include "os/memory.h"
#include "store/bank.h"
#include "store/extents.h"

static size_t layer_book_bytes(const expert_index *index) {
    return index->banks.vq.stages ? EXPERT_MATRICES * codebooks_bytes(&index->banks.vq) : 0;
}

static codebooks *books_of(const expert_source *source, int layer, expert_matrix which) {
    if (!source->books) return NULL;
    size_t place = (size_t)layer * EXPERT_MATRICES + which;
    return (codebooks *)(source->books + place * codebooks_bytes(&source->index.banks.vq));
}

static const stored_expert *stored_of(const expert_source *source, int key) {
    return &source->index.layers[key / source->index.experts][key % source->index.experts];
}

int64_t source_bytes(const expert_index *index) {
    return (int64_t)layer_book_bytes(index) + index->experts;
}

static bool load_books(expert_source *source, int layer, waste_error *error) {
    const bank_spec *banks = &source->index.banks;
    int base = source->index.layers[layer]->codebook_base;
    for (expert_matrix which = 0; which < EXPERT_MATRICES; which++) {
        codebooks *books = codebooks_place(books_of(source, layer, which), &banks->vq);
        if (!codebooks_read(source->files, banks, base, which, books->vectors, error)) return false;
        codebooks_round(books);
    }
    return true;
}

bool source_open(expert_source *source, const expert_index *index, const model_files *files,
                 bool verify, waste_error *error) {
    *source = (expert_source){*index, files, verify,
                              .verified = calloc(index->layer_count, index->experts)};
    if (!source->verified) return fail_memory(error);
    if (!layer_book_bytes(index)) return true;
    source->books = memory_map(index->layer_count * layer_book_bytes(index));
    if (!source->books) return fail_memory(error);
    for (int layer = 0; layer < index->layer_count; layer++)
        if (index->layers[layer] && !load_books(source, layer, error)) return false;
    return true;
}

void source_close(expert_source *source) {
    const expert_index *index = &source->index;
    memory_unmap(source->books, index->layer_count * layer_book_bytes(index));
    free(source->verified);
}

int64_t source_expert_bytes(const expert_source *source, int key) {
    extent_list extents = extents_of_expert(stored_of(source, key));
    return extents_bytes(&extents);
}

void source_matrices(const expert_source *source, int key, const uint8_t *memory,
                     matrix matrices[EXPERT_MATRICES]) {
    const stored_expert *stored = stored_of(source, key);
    extent_list extents = extents_of_expert(stored);
    for (expert_matrix which = 0; which < EXPERT_MATRICES; which++) {
        matrices[which] = extents_matrix(&extents, memory, &stored->matrices[which]);
        matrices[which].books = books_of(source, key / source->index.experts, which);
    }
}

// An MXFP4 scale of 255 is that format's NaN.
static bool has_invalid_scale(const expert_source *source, int key, const uint8_t *memory) {
    matrix matrices[EXPERT_MATRICES];
    source_matrices(source, key, memory, matrices);
    for (const matrix *m = matrices; m < matrices + EXPERT_MATRICES; m++)
        if (m->layout.format == FORMAT_MXFP4 &&
            memchr(m->scales, 255, layout_scale_bytes(&m->layout)))
            return true;
    return false;
}

bool source_read(expert_source *source, int key, uint8_t *memory, waste_error *error) {
    const stored_expert *stored = stored_of(source, key);
    int layer = key / source->index.experts, expert = key % source->index.experts;
    extent_list extents = extents_of_expert(stored);
    if (!extents_read(&extents, source->files, memory, error))
        return fail_within(error, "layer %d, expert %d", layer, expert);
    bool first_time = !source->verified[key];
    if (stored->record_bytes && !record_check(&source->index.banks, stored, layer, expert, memory,
                                              source->verify && first_time, error))
        return false;
    if (first_time && has_invalid_scale(source, key, memory))
        return fail(error, WASTE_DAMAGED, "layer %d, expert %d: an MXFP4 scale is not a number",
                    layer, expert);
    source->verified[key] = true;
    return true;
}
