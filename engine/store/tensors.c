#include "store/tensors.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/numbers.h"
#include "store/manifest.h"

// Small enough that no size computed from them overflows.
#define MAX_ROWS INT32_MAX
enum { MAX_COLUMNS = 1 << 26, MXFP4_GROUP = 32 };

typedef struct {
    char name[sizeof((waste_tensor *)0)->format];
    matrix_format format;
    int value_bytes;  // 0 where the layout decides
} tensor_type;

static const tensor_type types[] = {
    {"U8", FORMAT_MXFP4, 1}, {"F8_E4M3", FORMAT_FP8, 1}, {"BF16", FORMAT_BF16, 2},
    {"F16", FORMAT_F16, 2},  {"F32", FORMAT_F32, 4},     {"Q8G", FORMAT_Q8, 0},
    {"Q4G", FORMAT_Q4, 0},   {"Q3G", FORMAT_Q3, 0},
};

// The endings of the two tensors that stand in for an MXFP4 one.
static const struct {
    const char *values, *scales;
} mxfp4_pairs[] = {{"_packed", "_scale"}, {"_blocks", "_scales"}};

struct tensor_index {
    const waste_manifest *manifest;
    int block_rows, block_columns;  // of FP8 scales
    size_t mask;
    uint32_t slots[];  // a tensor's position plus one, by open addressing
};

static const tensor_type *type_of(const waste_tensor *tensor) {
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strncmp(types[i].name, tensor->format, sizeof tensor->format) == 0) return &types[i];
    return NULL;
}

static bool has_format(const waste_tensor *tensor, matrix_format format) {
    const tensor_type *type = type_of(tensor);
    return type && type->format == format;
}

typedef struct {
    int64_t rows, columns;
} dimensions;

// False if it is too large.
static bool dimensions_of(const waste_tensor *tensor, dimensions *size) {
    if (tensor->rank < 0 || tensor->rank > (int)COUNT_OF(tensor->shape)) return false;
    *size = (dimensions){1, 1};
    for (int i = 0; i < tensor->rank; i++) {
        size->rows *= size->columns;
        size->columns = tensor->shape[i];
        if (size->rows > MAX_ROWS || size->columns < 0 || size->columns > MAX_COLUMNS) return false;
    }
    return true;
}

// Of a tensor that has been checked.
static dimensions size_of(const waste_tensor *tensor) {
    dimensions size = {0};
    dimensions_of(tensor, &size);
    return size;
}

bool tensor_fills(const waste_tensor *tensor, int64_t bytes) {
    const tensor_type *type = type_of(tensor);
    dimensions size;
    return !type || (type->value_bytes && dimensions_of(tensor, &size) &&
                     size.rows * size.columns * type->value_bytes == bytes);
}

static bool lies_within(const waste_file *file, int64_t offset, int64_t bytes) {
    return offset >= 0 && offset <= file->bytes && bytes <= file->bytes - offset;
}

static bool check_tensor(const waste_manifest *manifest, const waste_tensor *t,
                         waste_error *error) {
    const tensor_type *type = type_of(t);
    if (!type) return true;  // refused if it is ever looked up
    dimensions size;
    if (!dimensions_of(t, &size)) return fail(error, WASTE_DAMAGED, "its shape is not valid");
    if ((size_t)t->file >= manifest->file_count)
        return fail(error, WASTE_DAMAGED, "its file is not in the manifest");
    if (t->checksum < -1 || t->checksum > UINT32_MAX)
        return fail(error, WASTE_DAMAGED, "its checksum is not a CRC-32");
    const waste_file *file = &manifest->files[t->file];
    int64_t value_bytes = size.rows * size.columns * type->value_bytes;
    bool scales_fit = true;
    if (!type->value_bytes && size.rows && size.columns) {
        if (t->group < 1 || t->group > MAX_COLUMNS || (type->format == FORMAT_Q4 && t->group % 2))
            return fail(error, WASTE_DAMAGED, "its group, %d, is not valid", t->group);
        matrix_layout layout =
            layout_of(type->format, (int)size.rows, (int)size.columns, t->group, 1);
        value_bytes = layout_value_bytes(&layout);
        scales_fit = lies_within(file, t->scale_offset, layout_scale_bytes(&layout));
    }
    return (scales_fit && lies_within(file, t->offset, value_bytes)) ||
           fail(error, WASTE_DAMAGED, "it lies outside %s, which may be truncated", file->name);
}

// The slot that holds the name, or the empty one where it would go.
static size_t slot_of(const tensor_index *index, const char *name) {
    // Seeded by address, so that no file can be made to collide.
    size_t slot = hash_bytes((uintptr_t)index, name, strlen(name)) & index->mask;
    while (index->slots[slot] &&
           strcmp(index->manifest->tensors[index->slots[slot] - 1].name, name) != 0)
        slot = (slot + 1) & index->mask;
    return slot;
}

static bool add_tensors(tensor_index *index, waste_error *error) {
    const waste_manifest *manifest = index->manifest;
    for (size_t i = 0; i < manifest->file_count; i++)
        if (!is_plain_name(manifest->files[i].name))
            return fail(error, WASTE_DAMAGED, "the manifest names a file outside its folder");
    for (size_t i = 0; i < manifest->tensor_count; i++) {
        const waste_tensor *tensor = &manifest->tensors[i];
        if (!tensor->name) return fail(error, WASTE_DAMAGED, "a tensor has no name");
        uint32_t *slot = &index->slots[slot_of(index, tensor->name)];
        if (*slot) return fail(error, WASTE_DAMAGED, "tensor %s is listed twice", tensor->name);
        *slot = (uint32_t)i + 1;
        if (!check_tensor(manifest, tensor, error))
            return fail_within(error, "tensor %s", tensor->name);
    }
    return true;
}

// Edge blocks may be partial, so the shapes cannot tell the block size.
static bool read_block_size(tensor_index *index, waste_error *error) {
    const char *text = index->manifest->config ? index->manifest->config : "";
    json_t *config = json_parse(text, strlen(text), WASTE_DAMAGED, error);
    if (!config) return fail_within(error, "the model's config");
    error->status = WASTE_OK;
    const fields top = {config, "config", error}, quantization = config_quantization(&top);
    const json_t *block = field_array(&quantization, "weight_block_size");
    json_int_t rows = block ? json_integer_value(json_array_get(block, 0)) : 128;
    json_int_t columns = block ? json_integer_value(json_array_get(block, 1)) : 128;
    if (MIN(rows, columns) < 1 || MAX(rows, columns) > MAX_COLUMNS)
        field_refuse(&quantization, "weight_block_size");
    index->block_rows = (int)rows;
    index->block_columns = (int)columns;
    json_decref(config);
    return fields_ok(&top);
}

tensor_index *tensors_index(const waste_manifest *manifest, waste_error *error) {
    size_t slots = 16;
    while (slots < 2 * manifest->tensor_count) slots *= 2;
    tensor_index *index = calloc(1, sizeof *index + slots * sizeof *index->slots);
    if (!index) {
        (void)fail_memory(error);
        return NULL;
    }
    index->manifest = manifest;
    index->mask = slots - 1;
    if (read_block_size(index, error) && add_tensors(index, error)) return index;
    free(index);
    return NULL;
}

void tensors_free(tensor_index *index) {
    free(index);
}

static const waste_tensor *lookup(const tensor_index *index, const char *name, const char *ending) {
    char whole[512];
    if (snprintf(whole, sizeof whole, "%s%s", name, ending) >= (int)sizeof whole) return NULL;
    uint32_t position = index->slots[slot_of(index, whole)];
    return position ? &index->manifest->tensors[position - 1] : NULL;
}

// Also gives the ending of the tensor with its scales, should it need one.
static const waste_tensor *lookup_values(const tensor_index *index, const char *name,
                                         const char **scale_ending) {
    *scale_ending = "_scale_inv";
    const waste_tensor *values = lookup(index, name, "");
    for (size_t i = 0; !values && i < COUNT_OF(mxfp4_pairs); i++) {
        *scale_ending = mxfp4_pairs[i].scales;
        values = lookup(index, name, mxfp4_pairs[i].values);
    }
    return values;
}

bool tensors_has(const tensor_index *index, const char *name) {
    const char *ending;
    return lookup_values(index, name, &ending);
}

static bool refuse_type(const waste_tensor *tensor, waste_error *error) {
    return fail(error, WASTE_UNSUPPORTED, "tensor %s is of type %.12s, which is not implemented",
                tensor->name, tensor->format);
}

// The scales give the shape: the values may have a further dimension, of 16 bytes per group.
static bool pair_mxfp4(const waste_tensor *values, const waste_tensor *scales,
                       matrix_layout *layout) {
    dimensions packed = size_of(values), groups = size_of(scales);
    int64_t columns = groups.columns * MXFP4_GROUP;
    if (columns > MAX_COLUMNS || 2 * packed.rows * packed.columns != groups.rows * columns ||
        (packed.rows != groups.rows && packed.columns != MXFP4_GROUP / 2))
        return false;
    *layout = layout_of(FORMAT_MXFP4, (int)groups.rows, (int)columns, MXFP4_GROUP, 1);
    return true;
}

static bool pair_fp8(const tensor_index *index, const waste_tensor *values,
                     const waste_tensor *scales, matrix_layout *layout) {
    dimensions size = size_of(values), blocks = size_of(scales);
    *layout = layout_of(FORMAT_FP8, (int)size.rows, (int)size.columns, index->block_columns,
                        index->block_rows);
    return blocks.rows == DIVIDE_UP(size.rows, index->block_rows) &&
           blocks.columns == DIVIDE_UP(size.columns, index->block_columns);
}

bool tensors_find(const tensor_index *index, const char *name, stored_matrix *stored,
                  waste_error *error) {
    const char *ending;
    const waste_tensor *values = lookup_values(index, name, &ending);
    if (!values) return fail(error, WASTE_DAMAGED, "tensor %s is missing", name);
    const tensor_type *type = type_of(values);
    bool packed = strcmp(values->name, name) != 0;
    if (!type || packed != (type->format == FORMAT_MXFP4)) return refuse_type(values, error);
    dimensions size = size_of(values);
    if (!size.rows || !size.columns) return fail(error, WASTE_DAMAGED, "tensor %s is empty", name);
    *stored =
        (stored_matrix){.values = {values->file, values->offset},
                        .scales = {values->file, type->value_bytes ? 0 : values->scale_offset},
                        .checksum = values->checksum};
    if (!packed && type->format != FORMAT_FP8) {
        int group = type->value_bytes ? 0 : values->group;
        stored->layout = layout_of(type->format, (int)size.rows, (int)size.columns, group, 1);
        return true;
    }

    const waste_tensor *scales = lookup(index, name, ending);
    if (!scales) return fail(error, WASTE_DAMAGED, "tensor %s%s is missing", name, ending);
    if (!has_format(scales, packed ? FORMAT_MXFP4 : FORMAT_F32)) return refuse_type(scales, error);
    stored->scales = (file_place){scales->file, scales->offset};
    return (packed ? pair_mxfp4(values, scales, &stored->layout)
                   : pair_fp8(index, values, scales, &stored->layout)) ||
           fail(error, WASTE_DAMAGED, "the shape of tensor %s does not fit %s", scales->name,
                values->name);
}

bool tensors_matrix(const tensor_index *index, const char *name, int64_t rows, int64_t columns,
                    stored_matrix *stored, waste_error *error) {
    if (!tensors_find(index, name, stored, error)) return false;
    return (stored->layout.rows == rows && stored->layout.columns == columns) ||
           fail(error, WASTE_DAMAGED,
                "tensor %s has the shape %d by %d, but the config calls for %lld by %lld", name,
                stored->layout.rows, stored->layout.columns, (long long)rows, (long long)columns);
}

bool tensors_vector(const tensor_index *index, const char *name, int64_t least, int64_t most,
                    stored_matrix *stored, waste_error *error) {
    if (!tensors_find(index, name, stored, error)) return false;
    int64_t count = (int64_t)stored->layout.rows * stored->layout.columns;
    return (count >= least && count <= most) ||
           fail(error, WASTE_DAMAGED, "tensor %s has %lld values, but the config calls for %lld",
                name, (long long)count, (long long)least);
}

stored_matrix stored_rows(const stored_matrix *stored, int first, int count) {
    const matrix_layout *layout = &stored->layout;
    stored_matrix part = *stored;
    part.layout.rows = count;
    part.values.offset += first * layout->stride;
    part.scales.offset += first / MAX(layout->group_rows, 1) * layout->scale_stride;
    if (count != layout->rows) part.checksum = -1;
    return part;
}
