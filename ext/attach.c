// waste_attach and waste_detach.
#include <stdlib.h>
#include <string.h>

#include "core/manifest.h"
#include "core/schema.h"
#include "core/sql.h"
#include "core/statement.h"
#include "registry.h"

typedef struct {
    char *name;
    bool make_default;
    char *options;  // those that are stored with the model
    waste_manifest *manifest;
} attachment;

static const char *last_separator(const char *start, const char *end) {
    while (end > start && end[-1] != '/' && end[-1] != '\\') end--;
    return end;
}

static bool is_between(const char *start, const char *end, const char *text) {
    return end - start == (ptrdiff_t)strlen(text) && memcmp(start, text, strlen(text)) == 0;
}

// The folder's name without ".waste". In a Hugging Face cache, where that would be a commit hash,
// the repository's: models--owner--name/snapshots/hash.
static bool name_after_folder(call *c, attachment *a) {
    const char *path = a->manifest->path, *end = path + strlen(path);
    const char *start = last_separator(path, end);
    const char *parent = start > path ? last_separator(path, start - 1) : path;
    const char *repository = parent > path ? last_separator(path, parent - 1) : path;
    if (is_between(parent, start - 1, "snapshots") &&
        strstr(repository, "models--") == repository) {
        end = parent - 1;
        for (start = end; strncmp(start - 2, "--", 2) != 0;) start--;
    }
    size_t size = (size_t)(end - start), suffix = strlen(".waste");
    if (size > suffix && strcmp(end - suffix, ".waste") == 0) size -= suffix;
    buffer name = {0};
    buffer_append(&name, start, size);
    a->name = name.data;
    return a->name || fail_memory(&c->error);
}

static bool configure(json_t *settings, waste_error *error) {
    char *text = json_finish(json_incref(settings), error);
    char *applied = text ? waste_configure(text, error) : NULL;
    free(text);
    waste_free(applied);
    return applied != NULL;
}

// Moves waste_config's keys out of the options and applies them. `before` gets their old values.
static bool take_settings(call *c, json_t *options, json_t *before) {
    char *text = waste_configure(NULL, &c->error);
    json_t *current = text ? options_parse(c, cell_string(text)) : NULL;
    waste_free(text);
    if (!current) return false;
    json_t *wanted = json_object(), *old;
    const char *key;
    bool copied = wanted != NULL;
    json_object_foreach(current, key, old) {
        json_t *value = json_object_get(options, key);
        if (!value) continue;
        copied =
            copied && !json_object_set(wanted, key, value) && !json_object_set(before, key, old);
        json_object_del(options, key);
    }
    bool ok =
        copied ? !json_object_size(wanted) || configure(wanted, &c->error) : fail_memory(&c->error);
    json_decref(wanted);
    json_decref(current);
    return ok;
}

// Leaves one default: the model named, or else the present one, or else the first attached.
static bool settle_default(call *c, const char *name) {
    return sql_run(c,
                   "UPDATE waste.waste_models SET is_default = name = ifnull(?, (SELECT name "
                   "FROM waste.waste_models ORDER BY is_default DESC, rowid LIMIT 1))",
                   CELLS(cell_string(name)));
}

static bool store(call *c, void *context) {
    const attachment *a = context;
    sql_run(c,
            "INSERT INTO waste.waste_models(name, path, options, config, storage, revision) "
            "VALUES (?1, ?2, ?3, ?4, ?5, random()) ON CONFLICT (name) DO UPDATE "
            "SET (path, options, config, storage, revision) = (?2, ?3, ?4, ?5, random())",
            CELLS(cell_string(a->name), cell_string(a->manifest->path), cell_string(a->options),
                  cell_string(a->manifest->config), cell_string(a->manifest->storage)));
    settle_default(c, a->make_default ? a->name : NULL);
    return manifest_save(c, a->name, a->manifest);
}

// Opening the model checks the options and the budget before anything is written.
static bool open_and_store(call *c, attachment *a, json_t *options) {
    a->options = options_text(c, options);
    waste_model *engine = a->options ? waste_model_open(a->manifest, a->options, &c->error) : NULL;
    if (!engine || !schema_write(c, store, a)) {
        waste_model_close(engine);
        return false;
    }
    statement_clear(c->statement);
    model_adopt(c, a->name, engine, a->manifest);
    return function_answer(c, cell_string(a->name));
}

static bool attach(call *c) {
    const char *path = call_string(c, 0, "the path");
    json_t *options = path ? options_parse(c, call_argument(c, 1)) : NULL;
    if (!options) return false;
    attachment a = {0};
    json_t *settings_before = json_object();
    if (options_take_name(c, options, "name", &a.name) &&
        options_take_flag(c, options, "default", &a.make_default))
        a.manifest = waste_manifest_read(path, &c->error);
    bool ok = a.manifest && (a.name || name_after_folder(c, &a)) &&
              take_settings(c, options, settings_before) && open_and_store(c, &a, options);
    waste_error ignored;
    if (!ok && json_object_size(settings_before)) configure(settings_before, &ignored);
    json_decref(settings_before);
    json_decref(options);
    waste_manifest_free(a.manifest);
    free(a.options);
    free(a.name);
    return ok;
}

static bool forget(call *c, void *context) {
    const char *name = context;
    if (!sql_run(c, "DELETE FROM waste.waste_models WHERE name = ?", CELLS(cell_string(name))))
        return false;
    if (sqlite3_changes(c->db) == 0)
        return fail(&c->error, WASTE_INVALID, "no model is attached under the name \"%s\"", name);
    sql_run(c, "DELETE FROM waste.waste_hot_experts WHERE model = ?", CELLS(cell_string(name)));
    settle_default(c, NULL);
    return manifest_delete(c, name);
}

static bool detach(call *c) {
    const char *name = call_string(c, 0, "the name");
    if (!name || !schema_write(c, forget, (void *)name)) return false;
    statement_clear(c->statement);
    return models_refresh(c) && function_answer(c, cell_string(name));
}

const function_spec attach_function = {
    .name = "waste_attach",
    .usage = "path [, options]",
    .least = 1,
    .most = 2,
    .run = attach,
};

const function_spec detach_function = {
    .name = "waste_detach",
    .usage = "name",
    .least = 1,
    .most = 1,
    .run = detach,
};
