#include "core/models.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "core/connection.h"
#include "core/hot_experts.h"
#include "core/manifest.h"
#include "core/schema.h"
#include "core/sql.h"
#include "core/statement.h"

// The columns of a row. While the query stands on it, the other tables cannot change under us.
enum { NAME, PATH, CONFIG, STORAGE, OPTIONS, REVISION, COLUMN_COUNT };

#define SELECT_MODELS                                                                              \
    "SELECT name, path, config, storage, options, revision FROM waste.waste_models"

// Sets `*row` to the model's row, or to NULL if there is none.
static bool find_row(call *c, const char *name, sqlite3_stmt **row) {
    *row = NULL;
    int version;
    if (!schema_version(c, &version)) return false;
    if (version == 0) return true;
    sqlite3_stmt *query = sql_query(
        c, SELECT_MODELS " WHERE name = ifnull(?, name) ORDER BY is_default DESC, name LIMIT 1",
        CELLS(cell_string(name)));
    if (sql_step(c, query))
        *row = query;
    else
        sqlite3_finalize(query);
    return sql_ok(c);
}

static uint64_t hash_column(call *c, uint64_t hash, sqlite3_stmt *row, int column) {
    const char *text = sql_string(c, row, column);
    return hash_bytes(hash, text, strlen(text));
}

static uint64_t row_stamp(call *c, sqlite3_stmt *row) {
    uint64_t stamp = 0;
    for (int column = 0; column < COLUMN_COUNT; column++)
        stamp = hash_column(c, stamp, row, column);
    return stamp;
}

static waste_manifest *row_manifest(call *c, sqlite3_stmt *row) {
    return manifest_load(c, sql_string(c, row, NAME), sql_string(c, row, PATH),
                         sql_string(c, row, CONFIG), sql_string(c, row, STORAGE));
}

// The one stored option that counts in the digest. The context does not, so that a job can be run
// again with a larger one for only the rows that were too long.
static bool is_exact(call *c, sqlite3_stmt *row) {
    return strstr(sql_string(c, row, OPTIONS), "\"exact\"") != NULL;
}

// Takes `engine`.
static open_model *keep_open(call *c, sqlite3_stmt *row, waste_model *engine,
                             const waste_manifest *manifest) {
    open_model *model = malloc(sizeof *model);
    if (!model) {
        waste_model_close(engine);
        return (void)fail_memory(&c->error), NULL;
    }
    uint64_t digest = hash_column(c, manifest_digest(manifest), row, CONFIG);
    *model = (open_model){.next = c->connection->models,
                          .engine = engine,
                          .name = strdup(sql_string(c, row, NAME)),
                          .stamp = row_stamp(c, row),
                          .digest = hash_word(digest, is_exact(c, row)),
                          .references = 1};
    if (model->name ? hot_experts_warm(c, model) : fail_memory(&c->error))
        return c->connection->models = model;
    model_release(model);
    return NULL;
}

static open_model *open_row(call *c, sqlite3_stmt *row) {
    waste_manifest *manifest = row_manifest(c, row);
    waste_model *engine =
        manifest ? waste_model_open(manifest, sql_string(c, row, OPTIONS), &c->error) : NULL;
    open_model *model = engine ? keep_open(c, row, engine, manifest) : NULL;
    waste_manifest_free(manifest);
    if (!model) error_prefix(&c->error, "model \"%s\"", sql_string(c, row, NAME));
    return model;
}

static open_model *already_open(call *c, sqlite3_stmt *row) {
    uint64_t stamp = row_stamp(c, row);
    open_model *model = c->connection->models;
    while (model && model->stamp != stamp) model = model->next;
    return model;
}

static void close_unlisted(connection *owner) {
    for (open_model **link = &owner->models, *model; (model = *link);) {
        if (model->listed) {
            link = &model->next;
        } else {
            *link = model->next;
            model_release(model);
        }
    }
}

static void unlist_all(connection *owner) {
    for (open_model *model = owner->models; model; model = model->next) model->listed = false;
}

bool models_refresh(call *c) {
    int version;
    if (!schema_version(c, &version)) return false;
    unlist_all(c->connection);
    sqlite3_stmt *rows = version > 0 ? sql_prepare(c, SELECT_MODELS) : NULL;
    while (rows && sql_step(c, rows)) {
        open_model *model = already_open(c, rows);
        if (model) model->listed = true;
    }
    sqlite3_finalize(rows);
    if (sql_ok(c)) close_unlisted(c->connection);
    return sql_ok(c);
}

void models_close(connection *owner) {
    unlist_all(owner);
    close_unlisted(owner);
}

static open_model *look_up(call *c, const char *name) {
    sqlite3_stmt *row;
    if (!find_row(c, name, &row)) return NULL;
    open_model *model = row ? already_open(c, row) : NULL;
    if (row && !model) model = open_row(c, row);
    // Closing comes after opening, so that weights survive an attach that changed nothing.
    if (!models_refresh(c)) model = NULL;
    if (!row && sql_ok(c)) {
        if (name)
            error_set(&c->error, WASTE_INVALID, "no model is attached under the name \"%s\"", name);
        else
            error_set(&c->error, WASTE_INVALID, "no model is attached; call waste_attach(path)");
    }
    sqlite3_finalize(row);
    return model;
}

open_model *model_find(call *c, const char *name) {
    statement *kept = c->statement;
    if (kept->model && (name ? strcmp(name, kept->model->name) == 0 : kept->model_is_default))
        return kept->model;
    open_model *model = look_up(c, name);
    if (!model) return NULL;
    model_release(kept->model);
    kept->model = model_retain(model);
    kept->model_is_default = !name;
    return model;
}

open_model *model_from_options(call *c, json_t *options) {
    char *name = NULL;
    open_model *model = options_take_name(c, options, "model", &name) ? model_find(c, name) : NULL;
    free(name);
    return model;
}

open_model *model_retain(open_model *model) {
    model->references++;
    return model;
}

void model_release(open_model *model) {
    if (!model || --model->references > 0) return;
    waste_model_close(model->engine);
    free(model->name);
    free(model);
}

static bool add_stored_options(call *c, sqlite3_stmt *row, json_t *options) {
    json_t *stored = options_parse(c, sql_cell(c, row, OPTIONS));
    bool ok =
        stored && (json_object_update_missing(options, stored) == 0 || fail_memory(&c->error));
    json_decref(stored);
    return ok;
}

waste_manifest *model_manifest(call *c, const char *path_or_name, json_t *options) {
    sqlite3_stmt *row;
    if (!find_row(c, path_or_name, &row)) return NULL;
    if (!row) return waste_manifest_read(path_or_name, &c->error);
    bool ok = !options || add_stored_options(c, row, options);
    waste_manifest *manifest = ok ? row_manifest(c, row) : NULL;
    sqlite3_finalize(row);
    return manifest;
}

// A failure here costs only the time to open the model from its tables later.
void model_adopt(call *c, const char *name, waste_model *engine, const waste_manifest *manifest) {
    sqlite3_stmt *row;
    if (find_row(c, name, &row) && row)
        keep_open(c, row, engine, manifest);
    else
        waste_model_close(engine);
    sqlite3_finalize(row);
    models_refresh(c);
    call_recover(c);
}
