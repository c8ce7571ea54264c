// A Hugging Face folder: config.json and one or more safetensors files. Each is a u64 length, a
// JSON header of that length, and then the data from which the header's offsets count.
#include <stdlib.h>
#include <string.h>

#include "store/bytes.h"
#include "store/scan.h"
#include "store/tensors.h"

enum { LENGTH_BYTES = 8, MAX_HEADER_BYTES = 100000000 };  // the format's own limit

typedef struct {
    int file;
    int64_t data_start, data_bytes;
} shard;

static bool add_tensor(scan *s, const shard *from, const char *name, const json_t *object) {
    const fields entry = {object, name, s->error};
    waste_tensor tensor = {.file = from->file, .checksum = -1};
    strncat(tensor.format, field_text(&entry, "dtype", NULL), sizeof tensor.format - 1);
    scan_shape(&entry, &tensor);

    const json_t *range = field_array(&entry, "data_offsets");
    const json_t *first = json_array_get(range, 0), *last = json_array_get(range, 1);
    int64_t begin = json_integer_value(first), end = json_integer_value(last);
    if (!json_is_integer(first) || !json_is_integer(last) || begin < 0 || end < begin)
        fields_fail(&entry, WASTE_DAMAGED, "data_offsets must be a start and an end");
    else if (end > from->data_bytes)
        fields_fail(&entry, WASTE_DAMAGED, "the file is truncated, by at least %lld bytes",
                    (long long)(end - from->data_bytes));
    else if (!tensor_fills(&tensor, end - begin))
        fields_fail(&entry, WASTE_DAMAGED, "its type and shape do not match its data_offsets");
    if (!fields_ok(&entry)) return false;
    tensor.offset = from->data_start + begin;
    return scan_add_tensor(s, name, tensor);
}

static bool add_tensors(scan *s, const shard *from, const char *header) {
    json_t *entries =
        json_parse(header, (size_t)(from->data_start - LENGTH_BYTES), WASTE_DAMAGED, s->error);
    bool ok = entries && (json_is_object(entries) ||
                          fail(s->error, WASTE_DAMAGED, "the header is not a JSON object"));
    const char *name;
    json_t *entry;
    json_object_foreach(entries, name, entry) {
        ok = ok && (strcmp(name, "__metadata__") == 0 || add_tensor(s, from, name, entry));
    }
    json_decref(entries);
    return ok;
}

static bool read_header(scan *s, int index, os_file *file, const char *path) {
    uint8_t start[LENGTH_BYTES];
    if (!file_read(file, 0, sizeof start, sizeof start, start, s->error)) return false;
    uint64_t length = load_u64(start);
    if (length == 0 || length > MAX_HEADER_BYTES)
        return fail(s->error, WASTE_DAMAGED, "%s is not a safetensors file: it has no header",
                    path);
    shard from = {.file = index, .data_start = LENGTH_BYTES + (int64_t)length};
    from.data_bytes = s->manifest->files[index].bytes - from.data_start;
    if (from.data_bytes < 0)
        return fail(s->error, WASTE_DAMAGED, "%s is truncated: it ends within its header", path);
    char *header = malloc(length);
    if (!header) return fail_memory(s->error);
    bool ok = file_read(file, LENGTH_BYTES, length, length, header, s->error) &&
              (add_tensors(s, &from, header) || fail_within(s->error, "%s", path));
    free(header);
    return ok;
}

static bool read_shard(scan *s, int index) {
    char *path = path_join(s->manifest->path, s->manifest->files[index].name);
    if (!path) return fail_memory(s->error);
    os_file *file = file_open(path, false, s->error);
    bool ok = file && read_header(s, index, file, path);
    file_close(file);
    free(path);
    return ok;
}

static bool list_indexed_shards(scan *s, const char *index_name) {
    json_t *index = scan_json(s, index_name), *value;
    const fields top = {index, index_name, s->error};
    json_t *map = json_object_get(index, "weight_map");
    if (json_object_size(map) == 0) fields_fail(&top, WASTE_DAMAGED, "weight_map is missing");
    const char *tensor, *previous = "";
    json_object_foreach(map, tensor, value) {
        const char *name = json_string_value(value);
        if (!name) fields_fail(&top, WASTE_DAMAGED, "%s has no file name", tensor);
        if (!name || (strcmp(name, previous) != 0 && scan_add_file(s, name) < 0)) break;
        previous = name;
    }
    json_decref(index);
    return fields_ok(&top);
}

// In transformers' order of preference, since a folder may hold more than one copy of the weights.
static bool list_shards(scan *s, size_t *first) {
    static const char single[] = "model.safetensors", index[] = "model.safetensors.index.json";
    *first = s->manifest->file_count;
    if (scan_has(s, single)) return scan_add_file(s, single) >= 0;
    if (scan_has(s, index)) {
        ++*first;  // the index is listed ahead of its shards
        return list_indexed_shards(s, index);
    }
    for (const char *name = NULL; (name = scan_next(s, ".safetensors", name));)
        if (scan_add_file(s, name) < 0) return false;
    return true;
}

bool scan_safetensors(scan *s) {
    waste_manifest *manifest = s->manifest;
    json_t *config = scan_json(s, "config.json");
    if (!config || !(manifest->config = json_finish(config, s->error))) return false;
    if (!(manifest->storage = strdup("{\"kind\":\"safetensors\"}"))) return fail_memory(s->error);
    size_t first;
    if (!list_shards(s, &first)) return false;
    for (size_t i = first; i < manifest->file_count; i++)
        if (!read_shard(s, (int)i)) return false;
    return true;
}
