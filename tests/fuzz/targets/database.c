// A database edited by hand. The input patches its tables, each a list of rows, in which JSON text
// is nested and a BLOB is {"bytes": its size, "word": the 32 bits that fill it}.
#include <libdeflate.h>

#include "../fuzz.h"
#include "waste_sqlite.h"

enum { MOST_BLOB_BYTES = 1 << 20, MODEL_COUNT = 3 };

// Recurrent state with banks; attention rows alone; experts in safetensors.
static const char *const MODELS[MODEL_COUNT] = {"kimi-linear.waste", "llama", "gpt-oss"};

static const char FILL[] =
    "SELECT waste_attach(%Q, '{\"context\": 256}');"
    "INSERT INTO waste_sessions(name, system, options) VALUES ('s', 'a', '{\"max_tokens\": 1}');"
    "SELECT waste_chat('s', 'b'), waste_save_hot_experts();"
    "INSERT INTO waste_sessions(name, parent) VALUES ('fork', 's');"
    "SELECT waste_enrich('job', 'SELECT 1, ''a''', '{\"max_tokens\": 1, \"raw\": true}');";

static const char *const USES[] = {
    "SELECT waste_chat('s', 'c', '{\"max_tokens\": 2}')",
    "SELECT * FROM waste_sessions",
    "SELECT waste_enrich('job', 'SELECT 1, ''a''', '{\"max_tokens\": 1, \"raw\": true}')",
    "SELECT waste_plan(name), waste_save_hot_experts() FROM waste_models",
    "SELECT * FROM waste_stats",
    "UPDATE waste_sessions SET name = 'renamed' WHERE name = 'fork'",
    "DELETE FROM waste_sessions",
    "SELECT waste_detach(name) FROM waste_models",
};

// As someone would who knew the format, so that the engine gets to use the changed state.
static const char RESEAL[] =
    "UPDATE waste_state_parts SET checksum = "
    "crc32(digest, (SELECT data FROM waste_state_chunks WHERE id = chunk))";

typedef struct {
    unsigned char *file;
    sqlite3_int64 size;
    json_t *tables;
} sound_database;

static void crc32(sqlite3_context *context, int count, sqlite3_value **values) {
    (void)count;
    const void *data = sqlite3_value_blob(values[1]);
    uint32_t start = (uint32_t)sqlite3_value_int64(values[0]);
    sqlite3_result_int64(context, libdeflate_crc32(start, data, sqlite3_value_bytes(values[1])));
}

static sqlite3 *open_database(void) {
    sqlite3 *db;
    sqlite3_auto_extension((void (*)(void))sqlite3_waste_init);
    REQUIRE(sqlite3_open(":memory:", &db) == SQLITE_OK);
    sqlite3_create_function(db, "crc32", 2, SQLITE_UTF8, NULL, crc32, NULL, NULL);
    return db;
}

// Takes `sql`.
static sqlite3_stmt *prepare(sqlite3 *db, char *sql) {
    sqlite3_stmt *statement;
    REQUIRE(sqlite3_prepare_v2(db, sql, -1, &statement, NULL) == SQLITE_OK);
    sqlite3_free(sql);
    return statement;
}

static json_t *column_value(sqlite3_stmt *row, int i) {
    switch (sqlite3_column_type(row, i)) {
    case SQLITE_NULL: return json_null();
    case SQLITE_INTEGER: return json_integer(sqlite3_column_int64(row, i));
    case SQLITE_FLOAT: return json_real(sqlite3_column_double(row, i));
    case SQLITE_BLOB: return json_pack("{si si}", "bytes", sqlite3_column_bytes(row, i), "word", 0);
    }
    const char *text = (const char *)sqlite3_column_text(row, i);
    json_t *nested = json_loads(text, 0, NULL);
    return nested ? nested : json_string(text);
}

static json_t *read_table(sqlite3 *db, const char *table) {
    sqlite3_stmt *query = prepare(db, sqlite3_mprintf("SELECT * FROM %s", table));
    json_t *rows = json_array();
    while (sqlite3_step(query) == SQLITE_ROW) {
        json_t *row = json_object();
        for (int i = 0; i < sqlite3_column_count(query); i++)
            json_object_set_new(row, sqlite3_column_name(query, i), column_value(query, i));
        json_array_append_new(rows, row);
    }
    sqlite3_finalize(query);
    return rows;
}

// Made here rather than by seeds.py, since a stored state serves only the build that computed it.
static sound_database make_database(const char *folder) {
    sqlite3 *db = open_database();
    char *fill = sqlite3_mprintf(FILL, folder), *message;
    REQUIRE(sqlite3_exec(db, fill, NULL, NULL, &message) == SQLITE_OK || !fputs(message, stderr));
    sqlite3_free(fill);
    sound_database made = {.tables = json_object()};
    sqlite3_stmt *tables =
        prepare(db, sqlite3_mprintf("SELECT name FROM sqlite_schema WHERE type = 'table'"));
    while (sqlite3_step(tables) == SQLITE_ROW) {
        const char *name = (const char *)sqlite3_column_text(tables, 0);
        json_object_set_new(made.tables, name, read_table(db, name));
    }
    sqlite3_finalize(tables);
    made.file = sqlite3_serialize(db, "main", &made.size, 0);
    REQUIRE(made.file && sqlite3_close(db) == SQLITE_OK);
    return made;
}

static const sound_database *database_of(const json_t *input) {
    static sound_database made[MODEL_COUNT];
    for (size_t i = 0; i < MODEL_COUNT; i++) {
        if (!span_is(span_member(input, "model"), MODELS[i])) continue;
        if (!made[i].file) made[i] = make_database(seeds_path("shelf", MODELS[i]));
        return &made[i];
    }
    return NULL;
}

static const json_t *original_tables(const json_t *input) {
    return database_of(input) ? database_of(input)->tables : NULL;
}

static void bind_blob(sqlite3_stmt *insert, int index, const json_t *blob) {
    size_t size = (size_t)json_integer_value(json_object_get(blob, "bytes")) % MOST_BLOB_BYTES;
    uint32_t word = (uint32_t)json_integer_value(json_object_get(blob, "word"));
    uint8_t *bytes = malloc(size + 1);
    for (size_t i = 0; i < size; i++) bytes[i] = (uint8_t)(word >> i % 4 * 8);
    sqlite3_bind_blob(insert, index, bytes, (int)size, free);
}

static void bind_value(sqlite3_stmt *insert, int index, const json_t *value) {
    if (json_is_integer(value)) {
        sqlite3_bind_int64(insert, index, json_integer_value(value));
    } else if (json_is_real(value)) {
        sqlite3_bind_double(insert, index, json_real_value(value));
    } else if (json_object_get(value, "word")) {
        bind_blob(insert, index, value);
    } else if (value && !json_is_null(value)) {
        buffer text = text_of(value);
        sqlite3_bind_text(insert, index, text.size ? text.data : "", (int)text.size,
                          SQLITE_TRANSIENT);
        buffer_free(&text);
    }
}

// A row that breaks a constraint is left out.
static void write_table(sqlite3 *db, const char *table, const json_t *rows) {
    sqlite3_stmt *columns = prepare(db, sqlite3_mprintf("SELECT * FROM %s", table));
    sqlite3_stmt *clear = prepare(db, sqlite3_mprintf("DELETE FROM %s", table));
    sqlite3_step(clear);
    int count = sqlite3_column_count(columns);
    char *sql = sqlite3_mprintf("INSERT INTO %s VALUES (?", table);
    for (int i = 1; i < count; i++) sql = sqlite3_mprintf("%z, ?", sql);
    sqlite3_stmt *insert = prepare(db, sqlite3_mprintf("%z)", sql));
    for (size_t row = 0; row < json_array_size(rows); row++) {
        sqlite3_clear_bindings(insert);
        for (int i = 0; i < count; i++)
            bind_value(insert, i + 1,
                       json_object_get(json_array_get(rows, row), sqlite3_column_name(columns, i)));
        sqlite3_step(insert);
        sqlite3_reset(insert);
    }
    sqlite3_finalize(insert);
    sqlite3_finalize(clear);
    sqlite3_finalize(columns);
}

static bool use_database(sqlite3 *db) {
    bool ok = true;
    for (size_t i = 0; i < COUNT_OF(USES); i++) {
        if (sqlite3_exec(db, USES[i], NULL, NULL, NULL) == SQLITE_OK) continue;
        error_set(&failure, WASTE_INVALID, "%s", sqlite3_errmsg(db));
        REQUIRE(sqlite3_errcode(db) != SQLITE_NOMEM && sqlite3_get_autocommit(db));
        ok = false;
    }
    return ok;
}

static bool run_database(const json_t *input) {
    const sound_database *sound = database_of(input);
    if (!sound) return false;
    sqlite3 *db = open_database();
    unsigned char *file = memcpy(sqlite3_malloc64(sound->size), sound->file, sound->size);
    REQUIRE(sqlite3_deserialize(db, "main", file, sound->size, sound->size,
                                SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE) ==
            SQLITE_OK);
    const char *table;
    json_t *rows;
    json_object_foreach(sound->tables, table, rows) {
        const json_t *patch = json_object_get(input, table);
        json_t *changed = patch ? patched(rows, patch) : NULL;
        if (changed) write_table(db, table, changed);
        json_decref(changed);
    }
    if (json_is_true(json_object_get(input, "reseal"))) sqlite3_exec(db, RESEAL, NULL, NULL, NULL);
    bool used = use_database(db);
    REQUIRE(sqlite3_close(db) == SQLITE_OK);
    return used;
}

const fuzz_target database_target = {"database", run_database, original_tables};
