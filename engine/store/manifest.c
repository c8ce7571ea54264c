#include "store/manifest.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/numbers.h"

void waste_manifest_free(waste_manifest *manifest) {
    if (!manifest) return;
    for (size_t i = 0; i < manifest->file_count; i++) free(manifest->files[i].name);
    for (size_t i = 0; i < manifest->tensor_count; i++) free(manifest->tensors[i].name);
    free(manifest->path);
    free(manifest->config);
    free(manifest->storage);
    free(manifest->files);
    free(manifest->tensors);
    free(manifest->banks);
    free(manifest);
}

static void *copy_bytes(const void *bytes, size_t size, bool *failed) {
    void *copy = size && !*failed ? malloc(size) : NULL;
    if (copy) return memcpy(copy, bytes, size);
    *failed = *failed || size > 0;
    return NULL;
}

static char *copy_text(const char *text, bool *failed) {
    return copy_bytes(text, text ? strlen(text) + 1 : 0, failed);
}

waste_manifest *manifest_copy(const waste_manifest *manifest, waste_error *error) {
    bool failed = false;
    waste_manifest *copy = copy_bytes(manifest, sizeof *manifest, &failed);
    if (copy) {
        copy->path = copy_text(copy->path, &failed);
        copy->config = copy_text(copy->config, &failed);
        copy->storage = copy_text(copy->storage, &failed);
        copy->banks = copy_bytes(copy->banks, copy->bank_count * sizeof(waste_bank), &failed);
        copy->files = copy_bytes(copy->files, copy->file_count * sizeof(waste_file), &failed);
        copy->tensors =
            copy_bytes(copy->tensors, copy->tensor_count * sizeof(waste_tensor), &failed);
        if (!copy->files) copy->file_count = 0;
        if (!copy->tensors) copy->tensor_count = 0;
        for (size_t i = 0; i < copy->file_count; i++)
            copy->files[i].name = copy_text(copy->files[i].name, &failed);
        for (size_t i = 0; i < copy->tensor_count; i++)
            copy->tensors[i].name = copy_text(copy->tensors[i].name, &failed);
    }
    if (!failed) return copy;
    waste_manifest_free(copy);
    (void)fail_memory(error);
    return NULL;
}

static uint64_t hash_text(uint64_t hash, const char *text) {
    return hash_bytes(hash, text, text ? strlen(text) : 0);
}

static uint64_t hash_tensor(const waste_tensor *t) {
    const int64_t facts[] = {t->file, t->offset, t->group, t->scale_offset, t->checksum};
    uint64_t hash = hash_bytes(hash_text(0, t->name), facts, sizeof facts);
    for (int i = 0; i < MIN(t->rank, (int)COUNT_OF(t->shape)); i++)
        hash = hash_word(hash, (uint64_t)t->shape[i]);
    return hash_bytes(hash, t->format, strnlen(t->format, sizeof t->format));
}

uint64_t manifest_fingerprint(const waste_manifest *manifest) {
    uint64_t hash = hash_text(hash_text(0, manifest->path), manifest->config), unordered = 0;
    for (size_t i = 0; i < manifest->file_count; i++) {
        const waste_file *file = &manifest->files[i];
        const int64_t facts[] = {file->bytes, file->modified};
        hash = hash_bytes(hash_text(hash, file->name), facts, sizeof facts);
    }
    for (size_t i = 0; i < manifest->tensor_count; i++)
        unordered += hash_tensor(&manifest->tensors[i]);
    for (size_t i = 0; i < manifest->bank_count; i++) {
        const waste_bank *b = &manifest->banks[i];
        const int64_t facts[] = {b->layer, b->file, b->experts, b->stride, b->codebook_base};
        unordered += hash_bytes(0, facts, sizeof facts);
    }
    return hash_word(hash_text(hash, manifest->storage), unordered);
}

// With what a typical allocator adds to each block.
static size_t text_memory(const char *text) {
    return text ? ROUND_UP(strlen(text) + 1 + sizeof(size_t), 16) : 0;
}

size_t manifest_memory(const waste_manifest *manifest) {
    size_t bytes = sizeof *manifest + text_memory(manifest->path) + text_memory(manifest->config) +
                   text_memory(manifest->storage) + manifest->bank_count * sizeof(waste_bank);
    for (size_t i = 0; i < manifest->file_count; i++)
        bytes += sizeof(waste_file) + text_memory(manifest->files[i].name);
    for (size_t i = 0; i < manifest->tensor_count; i++)
        bytes += sizeof(waste_tensor) + text_memory(manifest->tensors[i].name);
    return bytes;
}

int manifest_file(const waste_manifest *manifest, const char *name) {
    for (size_t i = 0; i < manifest->file_count; i++)
        if (manifest->files[i].name && strcmp(manifest->files[i].name, name) == 0) return (int)i;
    return -1;
}

bool is_plain_name(const char *name) {
    return name && *name && !strpbrk(name, "/\\:") && strcmp(name, "..") != 0;
}
