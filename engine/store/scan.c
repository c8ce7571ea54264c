// Finds out what a path holds, and explains when that is not a model that can be read.
#include "store/scan.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/numbers.h"
#include "store/side_file.h"

enum { MAX_FILES = 4096, MAX_JSON_BYTES = 256 << 20, MAX_POINTER_BYTES = 1024 };

static bool ends_with(const char *name, const char *ending) {
    size_t length = strlen(name), tail = strlen(ending);
    return length >= tail && strcasecmp(name + length - tail, ending) == 0;
}

bool scan_has(const scan *s, const char *name) {
    for (size_t at = 0; at < s->listing.size; at += strlen(s->listing.data + at) + 1)
        if (strcmp(s->listing.data + at, name) == 0) return true;
    return false;
}

const char *scan_next(const scan *s, const char *ending, const char *previous) {
    const char *next = NULL;
    for (size_t at = 0; at < s->listing.size; at += strlen(s->listing.data + at) + 1) {
        const char *name = s->listing.data + at;
        if (ends_with(name, ending) && (!previous || strcmp(name, previous) > 0) &&
            (!next || strcmp(name, next) < 0))
            next = name;
    }
    return next;
}

// A clone made without Git LFS has a few lines of text in place of each large file.
static bool check_not_pointer(const char *path, waste_error *error) {
    buffer text = {0};
    bool ok = file_read_all(path, MAX_POINTER_BYTES, &text, error);
    if (ok && strstr(text.data, "version https://git-lfs") == text.data)
        ok = fail(error, WASTE_DAMAGED, "%s is a Git LFS pointer, not the file: run `git lfs pull`",
                  path);
    buffer_free(&text);
    return ok;
}

static bool describe_file(const char *path, waste_file *file, waste_error *error) {
    file_status status;
    if (!path_stat(path, &status, error)) return false;
    if (status.kind != PATH_FILE)
        return fail(error, WASTE_DAMAGED, "%s is %s", path,
                    status.kind == PATH_MISSING ? "missing" : "not a regular file");
    *file = (waste_file){.bytes = status.bytes, .modified = status.modified};
    return status.bytes > MAX_POINTER_BYTES || check_not_pointer(path, error);
}

// Keeps the manifest whole at every step, so that waste_manifest_free() can clean up.
static bool append(scan *s, buffer *array, const void *item, size_t size) {
    buffer_append(array, item, size);
    waste_manifest *m = s->manifest;
    m->files = (waste_file *)s->files.data;
    m->tensors = (waste_tensor *)s->tensors.data;
    m->banks = (waste_bank *)s->banks.data;
    m->file_count = s->files.size / sizeof *m->files;
    m->tensor_count = s->tensors.size / sizeof *m->tensors;
    m->bank_count = s->banks.size / sizeof *m->banks;
    return !array->failed || fail_memory(s->error);
}

// Sets `*name`, a member of `item`, to a copy of `text` that the manifest then owns.
static bool append_named(scan *s, buffer *array, const void *item, size_t size, char **name,
                         const char *text) {
    if (!(*name = strdup(text))) return fail_memory(s->error);
    if (append(s, array, item, size)) return true;
    free(*name);
    return false;
}

static bool add_new_file(scan *s, const char *name) {
    if (!is_plain_name(name))
        return fail(s->error, WASTE_DAMAGED, "'%s' is not the name of a file in %s", name,
                    s->manifest->path);
    if (s->manifest->file_count == MAX_FILES)
        return fail(s->error, WASTE_UNSUPPORTED, "the model has more than %d files", MAX_FILES);
    char *path = path_join(s->manifest->path, name);
    waste_file file;
    bool ok = path ? describe_file(path, &file, s->error) : fail_memory(s->error);
    free(path);
    return ok && append_named(s, &s->files, &file, sizeof file, &file.name, name);
}

int scan_add_file(scan *s, const char *name) {
    if (s->error->status != WASTE_OK) return -1;
    int known = manifest_file(s->manifest, name);
    return known < 0 && add_new_file(s, name) ? (int)s->manifest->file_count - 1 : known;
}

bool scan_add_tensor(scan *s, const char *name, waste_tensor tensor) {
    return append_named(s, &s->tensors, &tensor, sizeof tensor, &tensor.name, name);
}

bool scan_add_bank(scan *s, waste_bank bank) {
    return append(s, &s->banks, &bank, sizeof bank);
}

json_t *scan_json(scan *s, const char *name) {
    if (scan_add_file(s, name) < 0) return NULL;
    char *path = path_join(s->manifest->path, name);
    buffer text = {0};
    json_t *value = NULL;
    if (path ? file_read_all(path, MAX_JSON_BYTES, &text, s->error) : fail_memory(s->error)) {
        value = json_parse(text.data, text.size, WASTE_DAMAGED, s->error);
        if (value && !json_is_object(value)) {
            error_set(s->error, WASTE_DAMAGED, "not a JSON object");
            json_decref(value);
            value = NULL;
        }
        if (!value) error_prefix(s->error, "%s", path);
    }
    buffer_free(&text);
    free(path);
    return value;
}

void scan_shape(const fields *entry, waste_tensor *tensor) {
    const json_t *shape = field_array(entry, "shape");
    bool valid = shape && json_array_size(shape) <= COUNT_OF(tensor->shape);
    tensor->rank = valid ? (int)json_array_size(shape) : 0;
    for (int i = 0; i < tensor->rank; i++) {
        const json_t *extent = json_array_get(shape, (size_t)i);
        double size = json_is_number(extent) ? json_number_value(extent) : -1;
        valid = valid && size >= 0 && size < 0x1p63 && size == floor(size);
        tensor->shape[i] = valid ? (int64_t)size : 0;
    }
    if (!valid) fields_fail(entry, WASTE_DAMAGED, "shape must list up to five whole numbers");
}

static bool refuse_format(const char *path, const char *format, waste_error *error) {
    return fail(error, WASTE_UNSUPPORTED,
                "%s holds %s weights, which are not supported: use the model's safetensors folder "
                "or a container",
                path, format);
}

static bool open_folder(scan *s, const char *path) {
    file_status status;
    if (!path_stat(path, &status, s->error)) return false;
    if (status.kind == PATH_MISSING)
        return fail(s->error, WASTE_IO, "cannot open '%s': no such folder", path);
    if (status.kind != PATH_FOLDER && ends_with(path, ".gguf"))
        return refuse_format(path, "GGUF", s->error);
    if (status.kind != PATH_FOLDER)
        return fail(s->error, WASTE_INVALID,
                    "%s is not a folder: give the folder that holds config.json or manifest.json",
                    path);
    s->manifest->path = path_absolute(path, s->error);
    return s->manifest->path && folder_list(s->manifest->path, &s->listing, s->error);
}

static bool scan_weights(scan *s) {
    const char *path = s->manifest->path;
    // Other tools leave a manifest.json of their own in checkpoints.
    bool checkpoint =
        scan_next(s, ".safetensors", NULL) || scan_next(s, "tensors.index.json", NULL);
    if (scan_has(s, "trunk.bin") || (scan_has(s, "manifest.json") && !checkpoint))
        return scan_container(s);
    if (checkpoint) return scan_safetensors(s);
    if (scan_next(s, ".gguf", NULL)) return refuse_format(path, "GGUF", s->error);
    if (scan_has(s, "pytorch_model.bin") || scan_has(s, "pytorch_model.bin.index.json"))
        return refuse_format(path, "pickled PyTorch", s->error);
    if (scan_has(s, "snapshots"))
        return fail(s->error, WASTE_INVALID,
                    "%s is a Hugging Face cache entry: give one of the folders in its snapshots/",
                    path);
    return fail(s->error, WASTE_DAMAGED,
                "%s holds no model: it has no manifest.json, model.safetensors or other "
                ".safetensors file",
                path);
}

waste_manifest *manifest_scan(const char *path, waste_error *error) {
    error->status = WASTE_OK;
    scan s = {.manifest = calloc(1, sizeof *s.manifest), .error = error};
    bool ok = (s.manifest || fail_memory(error)) && open_folder(&s, path) && scan_weights(&s);
    // They are in the manifest so that a change to one is noticed.
    for (const char *const *name = SIDE_FILES; ok && *name; name++)
        ok = !scan_has(&s, *name) || scan_add_file(&s, *name) >= 0;
    buffer_free(&s.listing);
    if (ok) return s.manifest;
    waste_manifest_free(s.manifest);
    return NULL;
}
