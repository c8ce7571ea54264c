#include "cli/pull/listing.h"

#include <stdlib.h>
#include <string.h>

#include "store/side_file.h"

enum { MOST_PAGES = 100, LONGEST_NAME = 200 };

static const char SINGLE[] = "model.safetensors", INDEX[] = "model.safetensors.index.json";

static const char *text_of(const json_t *value) {
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : "";
}

static bool is_hex(const char *text, size_t digits) {
    return strspn(text, "0123456789abcdef") == digits && !text[digits];
}

// ---- Asking the hub ----

// Naming the commit from here on keeps the files consistent if the branch moves meanwhile.
static bool find_commit(hub *h, const char *revision, listing *l, waste_error *error) {
    buffer path = {0};
    buffer_format(&path, "/api/models/%s/revision/", l->repository);
    hub_append_escaped(&path, revision);
    json_t *model = hub_get_json(h, &path, error);
    const char *commit = text_of(json_object_get(model, "sha"));
    bool ok = model && (is_hex(commit, sizeof l->commit - 1) ||
                        fail(error, WASTE_IO, "the server named no commit"));
    if (ok) memcpy(l->commit, commit, sizeof l->commit);
    json_decref(model);
    buffer_free(&path);
    return ok;
}

static bool add_page(hub *h, const buffer *path, listing *l, waste_error *error) {
    json_t *page = hub_get_json(h, path, error), *entry;
    bool ok = page && (json_is_array(page) || fail(error, WASTE_IO, "the server listed no files"));
    size_t index;
    json_array_foreach(page, index, entry) {
        if (ok && strcmp(text_of(json_object_get(entry, "type")), "file") == 0)
            ok = json_object_set(l->entries, text_of(json_object_get(entry, "path")), entry) == 0 ||
                 fail_memory(error);
    }
    json_decref(page);
    return ok;
}

static bool list_entries(hub *h, listing *l, waste_error *error) {
    l->entries = json_object();
    buffer path = {0};
    buffer_format(&path, "/api/models/%s/tree/%s", l->repository, l->commit);
    size_t before_query = path.size;
    bool ok = true, more = true;
    for (int page = 0; ok && more; page++) {
        ok = page < MOST_PAGES ? add_page(h, &path, l, error)
                               : fail(error, WASTE_IO, "the list of files does not end");
        buffer_truncate(&path, before_query);
        more = ok && hub_next_page(h, &path);
    }
    buffer_free(&path);
    l->files = ok ? calloc(json_object_size(l->entries) + 1, sizeof *l->files) : NULL;
    return ok && (l->files || fail_memory(error));
}

void listing_append_path(const listing *l, const char *name, buffer *path) {
    buffer_format(path, "/%s/resolve/%s/", l->repository, l->commit);
    hub_append_escaped(path, name);
}

// ---- Choosing ----

static bool has(const listing *l, const char *name) {
    return json_object_get(l->entries, name) != NULL;
}

static bool is_plain_name(const char *name) {
    for (const char *at = name; *at; at++)
        if ((unsigned char)*at < ' ' || strchr("/\\:", *at)) return false;
    return *name && *name != '.' && strlen(name) <= LONGEST_NAME;
}

static bool choose(listing *l, const char *name, waste_error *error) {
    if (!is_plain_name(name))
        return fail(error, WASTE_DAMAGED, "\"%.200s\" is not a plain file name", name);
    json_t *entry = json_object_get(l->entries, name), *large = json_object_get(entry, "lfs");
    if (!entry) return fail(error, WASTE_DAMAGED, "%s is missing from the repository", name);
    if (json_object_get(entry, "chosen")) return true;
    bool is_large = json_is_object(large);
    const json_t *size = json_object_get(entry, "size");
    remote_file file = {text_of(json_object_get(entry, "path")), json_integer_value(size),
                        text_of(json_object_get(is_large ? large : entry, "oid"))};
    // The hub masks the hashes of a gated model for those who have no access.
    if (*file.hash == '*')
        return fail(error, WASTE_IO, "it is gated: set HF_TOKEN to a token that has access");
    if (!json_is_integer(size) || file.size < 0 || !is_hex(file.hash, is_large ? 64 : 40))
        return fail(error, WASTE_IO, "the server gave no size or no hash for %s", name);
    l->files[l->count++] = file;
    return json_object_set(entry, "chosen", json_true()) == 0 || fail_memory(error);
}

static bool choose_if_there(listing *l, const char *name, waste_error *error) {
    return !has(l, name) || choose(l, name, error);
}

static bool choose_side_files(listing *l, waste_error *error) {
    bool ok = choose_if_there(l, "config.json", error);
    for (const char *const *name = SIDE_FILES; ok && *name; name++)
        ok = choose_if_there(l, *name, error);
    return ok && choose_if_there(l, "usage.waste", error);
}

static bool choose_by_ending(listing *l, const char *ending, waste_error *error) {
    size_t before = l->count;
    for (void *at = json_object_iter(l->entries); at; at = json_object_iter_next(l->entries, at)) {
        const char *name = json_object_iter_key(at), *dot = strrchr(name, '.');
        if (dot && strcmp(dot, ending) == 0 && !choose(l, name, error)) return false;
    }
    return l->count > before ||
           fail(error, WASTE_UNSUPPORTED, "it has no weights as safetensors or as a container");
}

static bool choose_by_index(hub *h, listing *l, waste_error *error) {
    buffer path = {0};
    listing_append_path(l, INDEX, &path);
    json_t *index = hub_get_json(h, &path, error), *shard;
    bool ok = (index || fail_within(error, "%s", INDEX)) && choose(l, INDEX, error);
    const char *tensor;
    json_object_foreach(json_object_get(index, "weight_map"), tensor, shard) {
        ok = ok && choose(l, text_of(shard), error);
    }
    json_decref(index);
    buffer_free(&path);
    return ok;
}

// In the engine's order of preference, since a repository may hold several copies of its weights.
static bool choose_weights(hub *h, listing *l, waste_error *error) {
    if (has(l, "trunk.bin"))
        return choose_by_ending(l, ".bin", error) && choose(l, "manifest.json", error);
    if (has(l, SINGLE)) return choose(l, SINGLE, error);
    if (has(l, INDEX)) return choose_by_index(h, l, error);
    return choose_by_ending(l, ".safetensors", error);
}

bool listing_read(hub *h, const char *revision, listing *l, waste_error *error) {
    bool ok = find_commit(h, revision, l, error) && list_entries(h, l, error);
    return (ok && choose_side_files(l, error) && choose_weights(h, l, error)) ||
           fail_within(error, "%s", l->repository);
}

void listing_free(listing *l) {
    json_decref(l->entries);
    free(l->files);
}
