#include "cli/core/model.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/core/folders.h"
#include "cli/core/interrupt.h"
#include "os/file.h"

static bool find_own_database(buffer *path, waste_error *error) {
    const char *data = getenv("XDG_DATA_HOME"), *home = getenv("HOME");
    if (data && *data)
        buffer_format(path, "%s/waste/waste.db", data);
    else if (home && *home)
        buffer_format(path, "%s/.local/share/waste/waste.db", home);
    else
        return fail(error, WASTE_INVALID, "HOME is not set, so name a database with --db");
    return path->failed ? fail_memory(error) : folders_make_above(path->data, 0700, error);
}

bool model_open_at(invocation *in, const char *path, int flags) {
    flags |= SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
    if (!database_open(&in->db, path, flags, &in->error)) return false;
    interrupt_catch(in->db.handle);
    return true;
}

bool model_open_database(invocation *in, bool keeps) {
    const char *path = setting_text(in, "db");
    buffer own = {0};
    bool ok = path || !keeps || find_own_database(&own, &in->error);
    if (!path) path = keeps ? own.data : ":memory:";
    ok = ok && model_open_at(in, path, 0);
    buffer_free(&own);
    return ok;
}

static bool is_attached(database *db, const char *name) {
    return database_integer(db, "SELECT 1 FROM pragma_table_list('waste_models')", NO_VALUES) &&
           database_integer(db, "SELECT 1 FROM waste_models WHERE name = ?",
                            VALUES(value_string(name)));
}

static bool suggest_pull(const char *model, waste_error *error) {
    const char *slash = strchr(model, '/');
    if (!isalnum((unsigned char)*model) || !slash || strchr(slash + 1, '/') || file_exists(model))
        return false;
    if (file_exists(slash + 1))
        return fail(error, error->status, "%s. Did you mean %s?", error->message, slash + 1);
    return fail(error, error->status, "%s. If it is on Hugging Face: waste pull %s", error->message,
                model);
}

bool model_attach(invocation *in) {
    database *db = &in->db;
    const char *model = in->operands[0];
    const char *sql = "SELECT waste_attach(?, ?)";
    if (!file_exists(model) && is_attached(db, model))
        sql = "SELECT iif(?2 = '{}', ?1, waste_attach("
              "(SELECT path FROM waste_models WHERE name = ?1), (SELECT json_patch(json_set("
              "options, '$.name', name), ?2) FROM waste_models WHERE name = ?1)))";
    char *name = database_text(db, sql, VALUES(value_string(model), value_json(in->model_options)));
    if (!name) return suggest_pull(model, &in->error);
    json_t *kept = json_string_nocheck(name);
    free(name);
    in->model = json_string_value(kept);
    return json_object_set_new(in->options, "model", kept) == 0 || fail_memory(&in->error);
}

bool model_open(invocation *in) {
    return model_open_database(in, setting_is_on(in, "learn")) && model_attach(in);
}

bool model_learn(invocation *in) {
    return !setting_is_on(in, "learn") || database_run(&in->db, "SELECT waste_save_hot_experts(?)",
                                                       VALUES(value_string(in->model)));
}
