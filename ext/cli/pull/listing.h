// The files of a repository that waste uses, as of one commit.
#pragma once

#include "cli/pull/hub.h"

typedef struct {
    const char *name;  // safe to use within a folder
    int64_t size;
    const char *hash;  // in hex: SHA-256 for a large file, or else its id in Git
} remote_file;

typedef struct {
    const char *repository;
    char commit[41];
    json_t *entries;  // by name, as the hub describes them
    remote_file *files;
    size_t count;
} listing;

// Start from {.repository = "owner/model"}.
bool listing_read(hub *h, const char *revision, listing *l, waste_error *error);
void listing_free(listing *l);
void listing_append_path(const listing *l, const char *name, buffer *path);
