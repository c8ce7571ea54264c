#include "registry.h"

#include "base/numbers.h"
#include "core/connection.h"
#include "waste_sqlite.h"

// One of: a scalar function, a table-valued function, or a virtual table with a module of its own,
// whose client data is the connection.
typedef struct {
    const function_spec *function;
    const table_spec *table;
    const sqlite3_module *module;
    const char *module_name;
    bool for_visitors;  // takes no path and no SQL, writes nothing, and changes no setting
} entry;

// clang-format off
static const entry ENTRIES[] = {
    {.function = &attach_function},
    {.function = &chat_function},
    {.function = &classify_function, .for_visitors = true},
    {.function = &config_function},
    {.function = &convert_function},
    {.function = &detach_function},
    {.function = &detokenize_function, .for_visitors = true},
    {.function = &enrich_function},
    {.function = &extract_function, .for_visitors = true},
    {.function = &generate_function, .for_visitors = true},
    {.function = &logits_function, .for_visitors = true},
    {.function = &perplexity_function, .for_visitors = true},
    {.function = &plan_function},
    {.function = &save_hot_experts_function},
    {.function = &score_function, .for_visitors = true},
    {.function = &tokenize_function, .for_visitors = true},
    {.function = &version_function, .for_visitors = true},
    {.table = &eval_table, .for_visitors = true},
    {.table = &map_table},
    {.table = &progress_table},
    {.table = &stats_table},
    {.table = &stream_table},
    {.module = &sessions_module, .module_name = "waste_sessions"},
    {.table = &verify_table},
};
// clang-format on

const char *registry_name(size_t index) {
    if (index >= COUNT_OF(ENTRIES)) return NULL;
    const entry *e = &ENTRIES[index];
    if (e->function) return e->function->name;
    return e->table ? e->table->name : e->module_name;
}

static int register_entry(connection *owner, const entry *e) {
    if (e->function) return function_register(owner, e->function);
    if (e->table) return table_register(owner, e->table);
    return sqlite3_create_module_v2(owner->db, e->module_name, e->module, connection_retain(owner),
                                    connection_release);
}

static int register_entries(sqlite3 *db, char **message, const sqlite3_api_routines *api,
                            bool everything) {
    if (!api) return SQLITE_MISUSE;
    const char *problem;
    connection *owner = connection_new(db, api, &problem);
    if (!owner) {
        *message = api->mprintf("%s", problem);
        return SQLITE_ERROR;
    }
    int code = SQLITE_OK;
    for (size_t i = 0; code == SQLITE_OK && i < COUNT_OF(ENTRIES); i++)
        if (everything || ENTRIES[i].for_visitors) code = register_entry(owner, &ENTRIES[i]);
    if (code != SQLITE_OK) *message = sqlite3_mprintf("%s", sqlite3_errmsg(db));
    connection_release(owner);
    return code;
}

#define EXPORTED __attribute__((visibility("default")))

EXPORTED int sqlite3_waste_init(sqlite3 *db, char **message, const sqlite3_api_routines *api) {
    return register_entries(db, message, api, true);
}

EXPORTED int waste_visitor_init(sqlite3 *db, char **message, const sqlite3_api_routines *api) {
    return register_entries(db, message, api, false);
}
