#include "store/extents.h"

#include <string.h>

#include "base/numbers.h"

static int64_t padded_bytes(const extent *e) {
    return ROUND_UP(e->needed, FILE_ALIGNMENT);
}

static bool comes_before(file_place a, file_place b) {
    return a.file != b.file ? a.file < b.file : a.offset < b.offset;
}

static void insert_in_order(extent_list *list, file_place place, int64_t bytes) {
    if (bytes == 0) return;
    int64_t lead = place.offset % FILE_ALIGNMENT;
    extent added = {{place.file, place.offset - lead}, lead + bytes};
    int i = list->count++;
    for (; i > 0 && comes_before(added.start, list->items[i - 1].start); i--)
        list->items[i] = list->items[i - 1];
    list->items[i] = added;
}

static void merge_neighbours(extent_list *list) {
    extent *last = list->items;
    for (const extent *next = last + 1; next < list->items + list->count; next++) {
        int64_t distance = next->start.offset - last->start.offset;
        if (next->start.file == last->start.file && distance <= padded_bytes(last))
            last->needed = MAX(last->needed, distance + next->needed);
        else
            *++last = *next;
    }
    list->count = (int)(last - list->items) + 1;
}

extent_list extents_of_matrices(const stored_matrix *matrices, int count) {
    extent_list list = {0};
    for (const stored_matrix *m = matrices; m < matrices + count; m++) {
        insert_in_order(&list, m->values, layout_value_bytes(&m->layout));
        insert_in_order(&list, m->scales, layout_scale_bytes(&m->layout));
    }
    merge_neighbours(&list);
    return list;
}

extent_list extents_of_expert(const stored_expert *expert) {
    if (!expert->record_bytes) return extents_of_matrices(expert->matrices, EXPERT_MATRICES);
    return (extent_list){{{expert->record, expert->record_bytes}}, 1};
}

int64_t extents_bytes(const extent_list *list) {
    int64_t bytes = 0;
    for (int i = 0; i < list->count; i++) bytes += padded_bytes(&list->items[i]);
    return bytes;
}

bool extents_read(const extent_list *list, const model_files *files, uint8_t *memory,
                  waste_error *error) {
    for (const extent *e = list->items; e < list->items + list->count; memory += padded_bytes(e++))
        if (!file_read(files_get(files, e->start.file), e->start.offset, e->needed, padded_bytes(e),
                       memory, error))
            return false;
    return true;
}

static const uint8_t *address_of(const extent_list *list, const uint8_t *memory, file_place place) {
    for (const extent *e = list->items; e < list->items + list->count;
         memory += padded_bytes(e++)) {
        int64_t distance = place.offset - e->start.offset;
        if (place.file == e->start.file && distance >= 0 && distance < e->needed)
            return memory + distance;
    }
    return NULL;
}

matrix extents_matrix(const extent_list *list, const uint8_t *memory, const stored_matrix *stored) {
    return (matrix){.layout = stored->layout,
                    .values = address_of(list, memory, stored->values),
                    .scales = address_of(list, memory, stored->scales)};
}
