// A container's usage.waste: "WUSG", u32 version 1 and a u64 clock, then entries of 16 bytes that
// start with u16 layer, u16 expert and u32 hits.
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "os/file.h"
#include "store/bytes.h"
#include "store/manifest.h"

enum { HEADER_BYTES = 16, ENTRY_BYTES = 16, MAX_USAGE_BYTES = 16 << 20 };

static int by_identity(const void *left, const void *right) {
    const waste_hot_expert *a = left, *b = right;
    return a->layer != b->layer ? a->layer - b->layer : a->expert - b->expert;
}

static int by_heat(const void *left, const void *right) {
    const waste_hot_expert *a = left, *b = right;
    if (a->heat == b->heat) return by_identity(a, b);
    return a->heat > b->heat ? -1 : 1;
}

static bool is_banked(const waste_manifest *manifest, const waste_hot_expert *entry) {
    for (size_t i = 0; i < manifest->bank_count; i++)
        if (manifest->banks[i].layer == entry->layer)
            return entry->expert < manifest->banks[i].experts;
    return false;
}

static size_t rank_entries(const waste_manifest *manifest, const uint8_t *entry, size_t count,
                           waste_hot_expert *experts) {
    for (size_t i = 0; i < count; i++, entry += ENTRY_BYTES)
        experts[i] =
            (waste_hot_expert){load_u16(entry), load_u16(entry + 2), (float)load_u32(entry + 4)};
    qsort(experts, count, sizeof *experts, by_identity);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept && by_identity(&experts[kept - 1], &experts[i]) == 0)
            experts[kept - 1].heat = MAX(experts[kept - 1].heat, experts[i].heat);
        else if (is_banked(manifest, &experts[i]))
            experts[kept++] = experts[i];
    }
    qsort(experts, kept, sizeof *experts, by_heat);
    return kept;
}

waste_hot_expert *manifest_usage(const waste_manifest *manifest, size_t *count) {
    char *path = path_join(manifest->path, "usage.waste");
    buffer file = {0};
    waste_error ignored;
    bool usable = path && file_read_all(path, MAX_USAGE_BYTES, &file, &ignored) &&
                  file.size >= HEADER_BYTES + ENTRY_BYTES &&
                  memcmp(file.data, "WUSG\1\0\0\0", 8) == 0;
    size_t entries = usable ? (file.size - HEADER_BYTES) / ENTRY_BYTES : 0;
    waste_hot_expert *experts = usable ? malloc(entries * sizeof *experts) : NULL;
    *count =
        experts ? rank_entries(manifest, (uint8_t *)file.data + HEADER_BYTES, entries, experts) : 0;
    buffer_free(&file);
    free(path);
    return experts;
}
