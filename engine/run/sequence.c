#include "run/sequence.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "os/memory.h"

int64_t block_bytes(const state_shape *shape, block_kind kind) {
    size_t page_floats = shape->growing_layers ? shape->page_floats : 0;
    size_t floats = kind == BLOCK_FIXED ? shape->fixed_floats : page_floats;
    return ROUND_UP((int64_t)(floats * sizeof(float)), 4 * KIB);
}

static block *pop_spare(block_store *store, block_kind kind) {
    block *spare = store->spares[kind];
    store->spares[kind] = spare->next_spare;
    store->spare_bytes -= block_bytes(&store->shape, kind);
    return spare;
}

void blocks_trim(block_store *store, int64_t bytes) {
    for (block_kind kind = 0; kind < BLOCK_KINDS; kind++)
        while (store->spare_bytes > bytes && store->spares[kind]) {
            block *spare = pop_spare(store, kind);
            memory_unmap(spare->data, (size_t)block_bytes(&store->shape, kind));
            free(spare);
        }
}

void blocks_charge(block_store *store, int64_t *charge, int64_t bytes) {
    store->used_bytes += bytes - *charge;
    *charge = bytes;
}

static block *map_block(block_store *store, block_kind kind) {
    int64_t bytes = block_bytes(&store->shape, kind);
    blocks_trim(store, store->limit - store->used_bytes - bytes);
    block *fresh = malloc(sizeof *fresh);
    if (!fresh) return NULL;
    *fresh = (block){.data = memory_map((size_t)bytes), .kind = kind};
    if (fresh->data) return fresh;
    free(fresh);
    return NULL;
}

static block *block_new(block_store *store, block_kind kind) {
    block *fresh = store->spares[kind] ? pop_spare(store, kind) : map_block(store, kind);
    if (fresh) store->used_bytes += block_bytes(&store->shape, kind);
    return block_share(fresh);
}

block *block_share(block *shared) {
    if (shared) shared->users++;
    return shared;
}

void block_release(block_store *store, block *released) {
    if (!released || --released->users > 0) return;
    int64_t bytes = block_bytes(&store->shape, released->kind);
    store->used_bytes -= bytes;
    store->spare_bytes += bytes;
    released->next_spare = store->spares[released->kind];
    store->spares[released->kind] = released;
    if (!store->recycling) blocks_trim(store, 0);
}

static size_t pages_for(const block_store *store, size_t length) {
    return store->shape.growing_layers ? DIVIDE_UP(length, PAGE_POSITIONS) : 0;
}

static bool widen_page_table(sequence *s, size_t count) {
    if (count <= s->page_count) return true;
    block **pages = realloc(s->pages, count * sizeof(block *));
    if (pages) s->pages = pages;
    float **data = realloc(s->page_data, count * sizeof *data);
    if (data) s->page_data = data;
    return pages && data;
}

static void set_page(sequence *s, size_t index, block *page) {
    s->pages[index] = page;
    s->page_data[index] = page->data;
    s->page_count = MAX(s->page_count, index + 1);
}

size_t sequence_usable(const block_store *store, const sequence *source, size_t wanted) {
    if (source->length <= wanted) return source->length;
    return store->shape.fixed_floats ? 0 : wanted;
}

bool sequence_share(block_store *store, const sequence *source, size_t length, sequence *copy) {
    sequence shared = {.length = length};
    size_t count = pages_for(store, length);
    if (!widen_page_table(&shared, count)) {
        sequence_clear(store, &shared);
        return false;
    }
    for (size_t i = 0; i < count; i++) set_page(&shared, i, block_share(source->pages[i]));
    shared.fixed = block_share(source->fixed);
    sequence_clear(store, copy);
    *copy = shared;
    return true;
}

void sequence_clear(block_store *store, sequence *s) {
    for (size_t i = 0; i < s->page_count; i++) block_release(store, s->pages[i]);
    block_release(store, s->fixed);
    free(s->pages);
    free(s->page_data);
    *s = (sequence){0};
}

int64_t sequence_bytes(const block_store *store, const sequence *s) {
    return (s->fixed ? block_bytes(&store->shape, BLOCK_FIXED) : 0) +
           (int64_t)s->page_count * block_bytes(&store->shape, BLOCK_PAGE);
}

float *sequence_row(const state_shape *shape, const sequence *s, int layer, size_t position) {
    size_t row = (size_t)layer * PAGE_POSITIONS + position % PAGE_POSITIONS;
    return s->page_data[position / PAGE_POSITIONS] + row * shape->row_floats;
}

static bool shares_last_page(const sequence *s) {
    size_t index = s->length / PAGE_POSITIONS;
    return index < s->page_count && s->pages[index]->users > 1;
}

static bool lacks_own_fixed(const block_store *store, const sequence *s) {
    return store->shape.fixed_floats && (!s->fixed || s->fixed->users > 1);
}

static bool copy_last_page(block_store *store, sequence *s) {
    size_t index = s->length / PAGE_POSITIONS, rows = s->length % PAGE_POSITIONS;
    block *shared = s->pages[index], *own = block_new(store, BLOCK_PAGE);
    if (!own) return false;
    for (int layer = 0; layer < store->shape.growing_layers; layer++) {
        const float *first = sequence_row(&store->shape, s, layer, s->length - rows);
        memcpy(own->data + (first - shared->data), first,
               rows * store->shape.row_floats * sizeof(float));
    }
    set_page(s, index, own);
    block_release(store, shared);
    return true;
}

bool sequence_grow(block_store *store, sequence *s, size_t end, bool with_fixed, block **replaced) {
    size_t count = pages_for(store, end);
    if (!widen_page_table(s, count)) return false;
    if (shares_last_page(s) && !copy_last_page(store, s)) return false;
    while (s->page_count < count) {
        block *page = block_new(store, BLOCK_PAGE);
        if (!page) return false;
        set_page(s, s->page_count, page);
    }
    if (!with_fixed || !lacks_own_fixed(store, s)) return true;
    block *own = block_new(store, BLOCK_FIXED);
    if (!own) return false;
    *replaced = s->fixed;
    s->fixed = own;
    return true;
}

int64_t sequence_growth(const block_store *store, const sequence *s, size_t end, bool with_fixed) {
    size_t pages = MAX(pages_for(store, end), s->page_count) - s->page_count + shares_last_page(s);
    return (int64_t)pages * block_bytes(&store->shape, BLOCK_PAGE) +
           (with_fixed && lacks_own_fixed(store, s) ? block_bytes(&store->shape, BLOCK_FIXED) : 0);
}
