#include "cli/pull/download.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/numbers.h"
#include "cli/core/crypto.h"
#include "cli/core/interrupt.h"
#include "cli/core/terminal.h"
#include "os/file.h"
#include "os/thread.h"

typedef struct {
    sink base;
    downloads *all;
    const remote_file *file;
    buffer path, partial_path;
    int partial;
    EVP_MD_CTX *hash;  // of the first `base.size` bytes
    double heard_at;
} download;

// The partial file is named after the hash, so that only the same contents are ever resumed.
static bool name_files(download *d, const char *folder, waste_error *error) {
    buffer_format(&d->path, "%s/%s", folder, d->file->name);
    buffer_format(&d->partial_path, "%s/.%s.%.12s.partial", folder, d->file->name, d->file->hash);
    return (!d->path.failed && !d->partial_path.failed) || fail_memory(error);
}

static void free_names(download *d) {
    buffer_free(&d->path);
    buffer_free(&d->partial_path);
}

static bool refuse_to_replace(const download *d, waste_error *error) {
    return fail(error, WASTE_IO, "%s differs from the repository's; --force replaces it",
                d->path.data);
}

bool download_measure(const downloads *all, const remote_file *file, int64_t *bytes,
                      waste_error *error) {
    download d = {.file = file};
    file_status whole = {0}, partial = {0};
    bool ok = name_files(&d, all->folder, error) && path_stat(d.path.data, &whole, error) &&
              path_stat(d.partial_path.data, &partial, error);
    bool may_be_right = whole.kind == PATH_FILE && whole.bytes == file->size;
    *bytes =
        may_be_right ? 0 : MAX(file->size - (partial.kind == PATH_FILE ? partial.bytes : 0), 0);
    ok = ok && (whole.kind == PATH_MISSING || may_be_right || all->may_replace ||
                refuse_to_replace(&d, error));
    free_names(&d);
    return ok;
}

// ---- Hashing ----

static bool restart_hash(download *d, waste_error *error) {
    bool is_git_blob = strlen(d->file->hash) == 40;
    char header[32];
    int size = snprintf(header, sizeof header, "blob %lld", (long long)d->file->size);
    d->base.size = 0;
    return (crypto.EVP_DigestInit_ex(d->hash, is_git_blob ? crypto.EVP_sha1() : crypto.EVP_sha256(),
                                     NULL) &&
            crypto.EVP_DigestUpdate(d->hash, header, is_git_blob ? (size_t)size + 1 : 0)) ||
           fail(error, WASTE_UNSUPPORTED, "OpenSSL cannot hash");
}

static void add_to_hash(download *d, const void *bytes, size_t size, bool fetched) {
    crypto.EVP_DigestUpdate(d->hash, bytes, size);
    d->base.size += (int64_t)size;
    if (!progress_is_due()) return;
    const downloads *all = d->all;
    double done = all->finished_bytes + (double)d->base.size, total = all->total_bytes;
    double rate = all->fetched_bytes / all->fetch_seconds;
    char amount[100];
    snprintf(amount, sizeof amount, "%s of %s, %s%s", size_label(done).text, size_label(total).text,
             fetched ? size_label(rate).text : "checking", fetched ? "/s" : "");
    progress_show(done / total, amount, fetched ? (total - done) / rate : 0);
}

static bool hash_from_disk(download *d, const char *path, int64_t size, waste_error *error) {
    static char block[MIB];
    os_file *file = file_open(path, false, error);
    bool ok = file && restart_hash(d, error);
    while (ok && d->base.size < size) {
        size_t count = (size_t)MIN(size - d->base.size, MIB);
        ok = interrupt_check(error) && file_read(file, d->base.size, count, count, block, error);
        if (ok) add_to_hash(d, block, count, false);
    }
    file_close(file);
    return ok;
}

static bool hash_is_right(download *d) {
    unsigned char digest[EVP_MAX_MD_SIZE];
    char hex[2 * EVP_MAX_MD_SIZE + 1] = "";
    unsigned size = 0;
    crypto.EVP_DigestFinal_ex(d->hash, digest, &size);
    for (size_t i = 0; i < size; i++) snprintf(hex + 2 * i, 3, "%02x", digest[i]);
    return strcmp(hex, d->file->hash) == 0;
}

// ---- The partial file ----

static bool append(sink *self, const void *bytes, size_t size, waste_error *error) {
    download *d = (download *)self;
    for (size_t done = 0; done < size;) {
        ssize_t written = write(d->partial, (const char *)bytes + done, size - done);
        if (written < 0) return fail_system(error, "write", d->partial_path.data);
        done += (size_t)written;
    }
    double now = clock_seconds();
    d->all->fetch_seconds += now - d->heard_at;
    d->all->fetched_bytes += (double)size;
    d->heard_at = now;
    add_to_hash(d, bytes, size, true);
    return true;
}

static bool empty(sink *self, waste_error *error) {
    download *d = (download *)self;
    return ftruncate(d->partial, 0) == 0 ? restart_hash(d, error)
                                         : fail_system(error, "empty", d->partial_path.data);
}

static bool open_partial(download *d, waste_error *error) {
    const char *path = d->partial_path.data;
    d->partial = open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW, 0666);
    if (d->partial < 0) return fail_system(error, "create", path);
    if (flock(d->partial, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return fail(error, WASTE_IO, "another pull is writing to %s", d->all->folder);
    int64_t size = lseek(d->partial, 0, SEEK_END);
    return size > d->file->size ? empty(&d->base, error) : hash_from_disk(d, path, size, error);
}

static bool fetch_rest(download *d, waste_error *error) {
    buffer path = {0};
    listing_append_path(d->all->listing, d->file->name, &path);
    d->heard_at = clock_seconds();
    bool ok = d->base.size == d->file->size || hub_get(d->all->hub, &path, &d->base, error) ||
              fail_within(error, "%s", d->file->name);
    buffer_free(&path);
    return ok;
}

static bool fetch(download *d, waste_error *error) {
    if (!open_partial(d, error)) return false;
    for (bool is_second_try = false;; is_second_try = true) {
        if (!fetch_rest(d, error)) return false;
        if (hash_is_right(d)) break;
        if (is_second_try) {
            unlink(d->partial_path.data);
            return fail(error, WASTE_DAMAGED, "%s came with the wrong hash twice", d->file->name);
        }
        note("%s has the wrong hash; fetching it again", d->file->name);
        if (!empty(&d->base, error)) return false;
    }
    return (fsync(d->partial) == 0 && rename(d->partial_path.data, d->path.data) == 0) ||
           fail_system(error, "write", d->path.data);
}

static bool check_or_fetch(download *d, waste_error *error) {
    file_status present;
    if (!path_stat(d->path.data, &present, error)) return false;
    if (present.kind == PATH_FILE && present.bytes == d->file->size) {
        if (!hash_from_disk(d, d->path.data, present.bytes, error)) return false;
        if (hash_is_right(d)) return true;
    }
    return present.kind == PATH_MISSING || d->all->may_replace ? fetch(d, error)
                                                               : refuse_to_replace(d, error);
}

bool download_file(downloads *all, const remote_file *file, waste_error *error) {
    download d = {.base = {0, file->size, append, empty},
                  .all = all,
                  .file = file,
                  .partial = -1,
                  .hash = crypto.EVP_MD_CTX_new()};
    bool ok = (d.hash || fail_memory(error)) && name_files(&d, all->folder, error) &&
              check_or_fetch(&d, error);
    all->finished_bytes += (double)file->size;
    if (d.partial >= 0) close(d.partial);
    crypto.EVP_MD_CTX_free(d.hash);
    free_names(&d);
    return ok;
}
