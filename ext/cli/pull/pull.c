#include "cli/pull/pull.h"

#include <stdlib.h>
#include <string.h>

#include "cli/core/crypto.h"
#include "cli/core/folders.h"
#include "cli/core/model.h"
#include "cli/core/terminal.h"
#include "cli/pull/download.h"
#include "os/file.h"
#include "os/writing.h"

static size_t name_length(const char *text) {
    static const char ALLOWED[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    return *text == '.' || *text == '-' ? 0 : strspn(text, ALLOWED);
}

// The "model" of "owner/model", or NULL.
static const char *model_part(const char *repository) {
    const char *slash = repository + name_length(repository);
    if (slash == repository || *slash != '/') return NULL;
    size_t length = name_length(slash + 1);
    return length && !slash[1 + length] ? slash + 1 : NULL;
}

static bool make_folder(const char *folder, waste_error *error) {
    char *inside = path_join(folder, "");
    bool ok = inside ? folders_make_above(inside, 0777, error) : fail_memory(error);
    free(inside);
    return ok;
}

static bool check_space(downloads *all, waste_error *error) {
    const listing *l = all->listing;
    double needed = 0;
    for (const remote_file *file = l->files; file < l->files + l->count; file++) {
        int64_t bytes;
        if (!download_measure(all, file, &bytes, error)) return false;
        needed += (double)bytes;
        all->total_bytes += (double)file->size;
    }
    double available = (double)folder_free_bytes(all->folder);
    if (needed > available)
        return fail(error, WASTE_IO, "the download needs %s, and %s has %s free",
                    size_label(needed).text, all->folder, size_label(available).text);
    note("%s at %.7s: %s to download", l->repository, l->commit, size_label(needed).text);
    return true;
}

static bool download_all(invocation *in, downloads *all) {
    const listing *l = all->listing;
    if (!make_folder(all->folder, &in->error) || !check_space(all, &in->error)) return false;
    for (const remote_file *file = l->files; file < l->files + l->count; file++) {
        if (!download_file(all, file, &in->error)) return false;
    }
    progress_clear();
    if (!database_run(&in->db, "SELECT waste_plan(?)", VALUES(value_string(all->folder))))
        return fail_within(&in->error, "%s is downloaded, but cannot be run", all->folder);
    return puts(all->folder), true;
}

static bool list_only(const listing *l) {
    double total = 0;
    for (const remote_file *file = l->files; file < l->files + l->count; file++) {
        printf("%10s  %s\n", size_label((double)file->size).text, file->name);
        total += (double)file->size;
    }
    return printf("%10s  in all\n", size_label(total).text), true;
}

bool pull(invocation *in) {
    listing l = {.repository = in->operands[0]};
    const char *model = model_part(l.repository), *revision = setting_text(in, "revision");
    if (!model)
        return fail(&in->error, WASTE_INVALID,
                    "\"%.200s\" is not a name such as HuggingFaceTB/SmolLM2-135M-Instruct",
                    l.repository);
    if (!crypto_load(&in->error) || !model_open_database(in, false)) return false;
    downloads all = {.hub = hub_open((int)setting_count(in, "retries", 8), &in->error),
                     .listing = &l,
                     .folder = in->operands[1] && *in->operands[1] ? in->operands[1] : model,
                     .may_replace = setting_is_on(in, "force")};
    bool ok = all.hub && listing_read(all.hub, revision ? revision : "main", &l, &in->error) &&
              (setting_is_on(in, "dry-run") ? list_only(&l) : download_all(in, &all));
    hub_close(all.hub);
    listing_free(&l);
    return ok;
}
