#include "store/files.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "store/manifest.h"

enum { BOUNCE_BYTES = 1 << 20 };

typedef struct {
    os_file *handle;
    char *path;
    int64_t bytes, modified;
} model_file;

struct model_files {
    size_t count;
    model_file each[];
};

static bool check_status(const model_file *file, file_status now, waste_error *error) {
    if (now.kind == PATH_MISSING)
        return fail(error, WASTE_DAMAGED, "%s is missing: if the model has moved, attach it again",
                    file->path);
    if (now.bytes != file->bytes)
        return fail(error, WASTE_DAMAGED,
                    "%s has changed from %lld to %lld bytes since the model was attached: attach "
                    "it again",
                    file->path, (long long)file->bytes, (long long)now.bytes);
    return now.modified == file->modified ||
           fail(error, WASTE_DAMAGED,
                "%s has changed since the model was attached: attach it again", file->path);
}

static bool check_unchanged(const model_file *file, waste_error *error) {
    file_status now;
    return file_stat(file->handle, &now, error) && check_status(file, now, error);
}

static bool check_path(const model_file *file, waste_error *error) {
    file_status now;
    return path_stat(file->path, &now, error) && check_status(file, now, error);
}

static bool open_file(const char *folder, const waste_file *listed, bool direct, model_file *file,
                      waste_error *error) {
    if (!folder || !is_plain_name(listed->name))
        return fail(error, WASTE_DAMAGED, "the manifest names a file outside the model's folder");
    *file = (model_file){NULL, path_join(folder, listed->name), listed->bytes, listed->modified};
    if (!file->path) return fail_memory(error);
    if (!check_path(file, error)) return false;
    file->handle = file_open(file->path, direct, error);
    return file->handle && check_unchanged(file, error);
}

model_files *files_open(const waste_manifest *manifest, bool direct, waste_error *error) {
    model_files *files = calloc(1, sizeof *files + manifest->file_count * sizeof *files->each);
    bool ok = files || fail_memory(error);
    for (size_t i = 0; ok && i < manifest->file_count; i++)
        ok = open_file(manifest->path, &manifest->files[i], direct, &files->each[files->count++],
                       error);
    if (ok) return files;
    files_close(files);
    return NULL;
}

void files_close(model_files *files) {
    for (size_t i = 0; files && i < files->count; i++) {
        file_close(files->each[i].handle);
        free(files->each[i].path);
    }
    free(files);
}

os_file *files_get(const model_files *files, int file) {
    return files->each[file].handle;
}

const char *files_path(const model_files *files, int file) {
    return files->each[file].path;
}

bool files_are_direct(const model_files *files) {
    for (size_t i = 0; i < files->count; i++)
        if (!file_is_direct(files->each[i].handle)) return false;
    return true;
}

bool files_check(const model_files *files, waste_error *error) {
    for (size_t i = 0; i < files->count; i++)
        if (!check_unchanged(&files->each[i], error)) return false;
    return true;
}

bool files_check_paths(const model_files *files, waste_error *error) {
    for (size_t i = 0; i < files->count; i++)
        if (!check_path(&files->each[i], error)) return false;
    return true;
}

bool files_read(const model_files *files, file_place place, size_t bytes, void *destination,
                waste_error *error) {
    os_file *file = files_get(files, place.file);
    if (!file_is_direct(file))
        return file_read(file, place.offset, bytes, bytes, destination, error);

    size_t capacity = ROUND_UP(MIN(bytes, BOUNCE_BYTES), FILE_ALIGNMENT) + FILE_ALIGNMENT;
    char *block = malloc(capacity + FILE_ALIGNMENT);
    if (!block) return fail_memory(error);
    char *bounce = block + -(uintptr_t)block % FILE_ALIGNMENT;
    bool ok = true;
    for (size_t done = 0; ok && done < bytes;) {
        int64_t offset = place.offset + (int64_t)done, lead = offset % FILE_ALIGNMENT;
        size_t count = MIN(bytes - done, capacity - lead), needed = lead + count;
        ok =
            file_read(file, offset - lead, needed, ROUND_UP(needed, FILE_ALIGNMENT), bounce, error);
        if (ok) memcpy((char *)destination + done, bounce + lead, count);
        done += count;
    }
    free(block);
    return ok;
}
