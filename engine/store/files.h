// The open files of a model, each known to be the one that its manifest describes.
#pragma once

#include "os/file.h"
#include "store/stored.h"

typedef struct model_files model_files;

// Fails, naming the file, if one is gone or is not as the manifest recorded it.
model_files *files_open(const waste_manifest *manifest, bool direct, waste_error *error);
void files_close(model_files *files);
os_file *files_get(const model_files *files, int file);
const char *files_path(const model_files *files, int file);
bool files_are_direct(const model_files *files);
// Fails as files_open() would if a file has been changed in place since.
bool files_check(const model_files *files, waste_error *error);
// The same for what the paths lead to by now, which matters to whatever reads a file by its name.
bool files_check_paths(const model_files *files, waste_error *error);
// Reads any range into any memory, through a bounded bounce buffer. For loading, not streaming.
bool files_read(const model_files *files, file_place place, size_t bytes, void *destination,
                waste_error *error);
