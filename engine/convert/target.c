#include "convert/target.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/numbers.h"
#include "store/bytes.h"

#define JOURNAL_FILE "conversion.journal"
#define TEMPORARY ".tmp"

// The journal is 8-byte entries: the digest, and then each checksum beside a hash of it, by which
// an entry that a power cut tore is known.
enum { ENTRY_BYTES = 8 };

static char *path_of(const target *t, const char *name, const char *ending, waste_error *error) {
    buffer path = {0};
    buffer_format(&path, "%s/%s%s", t->path, name, ending);
    if (!path.failed) return path.data;
    buffer_free(&path);
    return (void)fail_memory(error), NULL;
}

static uint64_t entry_for(const target *t, size_t index, uint32_t checksum) {
    return hash_word(hash_word(t->digest, index), checksum) << 32 | checksum;
}

static bool write_entry(const target *t, size_t place, uint64_t entry, waste_error *error) {
    uint8_t bytes[ENTRY_BYTES];
    store_u32(bytes, (uint32_t)entry), store_u32(bytes + 4, (uint32_t)(entry >> 32));
    return output_write(t->journal, (int64_t)place * ENTRY_BYTES, bytes, sizeof bytes, error);
}

typedef struct {
    bool journal, manifest, others;
} folder_contents;

static bool look_inside(const target *t, folder_contents *found, waste_error *error) {
    buffer names = {0};
    bool ok = folder_list(t->path, &names, error);
    *found = (folder_contents){0};
    for (size_t at = 0; ok && at < names.size; at += strlen(names.data + at) + 1) {
        const char *name = names.data + at;
        found->manifest |= strcmp(name, "manifest.json") == 0;
        if (strcmp(name, JOURNAL_FILE) == 0)
            found->journal = true;
        else
            found->others |= strcmp(name, "lost+found") != 0;
    }
    buffer_free(&names);
    return ok;
}

static bool refuse_folder(const target *t, const folder_contents *found, waste_error *error) {
    const char *reason = found->manifest ? "holds a finished container, which is never overwritten"
                         : found->journal
                             ? "holds an unfinished conversion of other files, or with other "
                               "options: repeat that one, or delete the folder"
                             : "is not empty";
    return fail(error, WASTE_INVALID, "%s %s", t->path, reason);
}

static bool lock_journal(target *t, waste_error *error) {
    char *path = path_of(t, JOURNAL_FILE, "", error);
    os_output *journal = path ? output_open(path, error) : NULL;
    free(path);
    bool busy = false, ok = journal && output_lock(journal, &busy, error);
    if (ok && !busy) return t->journal = journal, true;
    output_close(journal);
    return ok && fail(error, WASTE_INVALID, "another conversion is writing %s", t->path);
}

// Sets `resumed` if the journal is this conversion's.
static bool read_journal(target *t, waste_error *error) {
    buffer bytes = {0};
    bool ok = file_read_all(output_path(t->journal), 16 * MIB, &bytes, error);
    const uint8_t *entries = (const uint8_t *)bytes.data;
    t->resumed = ok && bytes.size >= ENTRY_BYTES && load_u64(entries) == t->digest;
    for (size_t i = 1; t->resumed && i < bytes.size / ENTRY_BYTES; i++, t->recorded++) {
        uint32_t checksum = load_u32(entries + i * ENTRY_BYTES);
        if (load_u64(entries + i * ENTRY_BYTES) != entry_for(t, i - 1, checksum)) break;
        buffer_append(&t->checksums, &checksum, sizeof checksum);
    }
    buffer_free(&bytes);
    return ok && (!t->checksums.failed || fail_memory(error));
}

bool target_open(target *t, const char *path, uint64_t digest, waste_error *error) {
    *t = (target){.digest = digest, .made = !file_exists(path)};
    folder_contents found;
    if (!folder_make(path, error) || !(t->path = path_absolute(path, error)) ||
        !look_inside(t, &found, error))
        return false;
    if (found.others && !found.journal) return refuse_folder(t, &found, error);
    // A second look, since whoever held the lock may have gone on in between.
    if (!lock_journal(t, error) || !look_inside(t, &found, error) || !read_journal(t, error))
        return false;
    if (!found.others) {
        t->resumed = false;
        return target_rewind(t, 0, error) && write_entry(t, 0, digest, error) &&
               output_sync(t->journal, error) && folder_sync(t->path, error);
    }
    if (t->resumed) return true;
    if (found.manifest && !target_finish(t, error)) return false;
    return refuse_folder(t, &found, error);
}

void target_close(target *t) {
    folder_contents found;
    waste_error ignored;
    if (t->journal && look_inside(t, &found, &ignored) && !found.others &&
        target_finish(t, &ignored) && t->made)
        path_remove(t->path, &ignored);
    output_close(t->journal);
    buffer_free(&t->checksums);
    free(t->path);
}

static int64_t size_of(const target *t, const char *name, const char *ending) {
    file_status status;
    waste_error ignored;
    char *path = path_of(t, name, ending, &ignored);
    bool found = path && path_stat(path, &status, &ignored) && status.kind == PATH_FILE;
    free(path);
    return found ? status.bytes : 0;
}

int64_t target_size(const target *t, const char *name, bool unfinished) {
    int64_t whole = size_of(t, name, "");
    return whole || !unfinished ? whole : size_of(t, name, TEMPORARY);
}

bool target_discard(const target *t, const char *name, waste_error *error) {
    char *path = path_of(t, name, TEMPORARY, error);
    bool ok = path && path_remove(path, error);
    free(path);
    return ok;
}

os_output *target_begin(const target *t, const char *name, waste_error *error) {
    char *whole = path_of(t, name, "", error), *partial = path_of(t, name, TEMPORARY, error);
    bool ok = whole && partial && (!file_exists(whole) || path_rename(whole, partial, error));
    os_output *file = ok ? output_open(partial, error) : NULL;
    free(whole);
    free(partial);
    return file;
}

bool target_commit(const target *t, os_output *file, int64_t bytes, waste_error *error) {
    char *partial = strdup(output_path(file)), *whole = strdup(output_path(file));
    bool ok = ((partial && whole) || fail_memory(error)) && output_resize(file, bytes, error) &&
              output_sync(file, error);
    output_close(file);
    if (ok) whole[strlen(whole) - strlen(TEMPORARY)] = '\0';
    ok = ok && path_rename(partial, whole, error) && folder_sync(t->path, error);
    free(partial);
    free(whole);
    return ok;
}

bool target_put(const target *t, const char *name, const buffer *contents, waste_error *error) {
    if (contents->failed) return fail_memory(error);
    os_output *file = target_begin(t, name, error);
    if (file && output_write(file, 0, contents->data, contents->size, error))
        return target_commit(t, file, (int64_t)contents->size, error);
    output_close(file);
    return false;
}

bool target_rewind(target *t, int count, waste_error *error) {
    t->recorded = (size_t)count;
    if (t->checksums.data) buffer_truncate(&t->checksums, t->recorded * sizeof(uint32_t));
    return output_resize(t->journal, (1 + (int64_t)count) * ENTRY_BYTES, error);
}

bool target_record(target *t, waste_error *error) {
    if (t->checksums.failed) return fail_memory(error);
    for (; t->recorded < (size_t)target_checksum_count(t); t->recorded++) {
        uint64_t entry = entry_for(t, t->recorded, target_checksums(t)[t->recorded]);
        if (!write_entry(t, 1 + t->recorded, entry, error)) return false;
    }
    return output_sync(t->journal, error);
}

bool target_finish(target *t, waste_error *error) {
    return path_remove(output_path(t->journal), error);
}
