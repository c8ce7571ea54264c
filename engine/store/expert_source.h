// Turns an expert's bytes on disk into checked matrices.
#pragma once

#include "store/expert_cache.h"

typedef struct {
    expert_index index;
    const model_files *files;
    bool verify;
    uint8_t *verified;  // by key
    uint8_t *books;     // [layer][matrix], when the experts are vector-quantized
} expert_source;

// For one layer.
int64_t source_bytes(const expert_index *index);
bool source_open(expert_source *source, const expert_index *index, const model_files *files,
                 bool verify, waste_error *error);
void source_close(expert_source *source);

// The memory that an expert is read into.
int64_t source_expert_bytes(const expert_source *source, int key);
// Safe on several threads at once, for different keys.
bool source_read(expert_source *source, int key, uint8_t *memory, waste_error *error);
void source_matrices(const expert_source *source, int key, const uint8_t *memory,
                     matrix matrices[EXPERT_MATRICES]);
