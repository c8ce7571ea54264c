#include "core/manifest.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/numbers.h"
#include "core/sql.h"
#include "waste_sqlite.h"

// ---- Saving ----

static void save_files(call *c, cell model, const waste_manifest *manifest) {
    sqlite3_stmt *insert = sql_prepare(c, "INSERT INTO waste.waste_files VALUES (?, ?, ?, ?, ?)");
    for (size_t i = 0; i < manifest->file_count && sql_ok(c); i++) {
        const waste_file *file = &manifest->files[i];
        sql_execute(c, insert,
                    CELLS(model, cell_integer((int64_t)i), cell_string(file->name),
                          cell_integer(file->bytes), cell_integer(file->modified)));
    }
    sqlite3_finalize(insert);
}

static void format_shape(const waste_tensor *tensor, buffer *shape) {
    buffer_truncate(shape, 0);
    buffer_append_text(shape, "[");
    for (int i = 0; i < tensor->rank; i++)
        buffer_format(shape, i ? ",%lld" : "%lld", (long long)tensor->shape[i]);
    buffer_append_text(shape, "]");
}

static void save_tensors(call *c, cell model, const waste_manifest *manifest) {
    sqlite3_stmt *insert =
        sql_prepare(c, "INSERT INTO waste.waste_tensors VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
    buffer shape = {0};
    for (size_t i = 0; i < manifest->tensor_count && sql_ok(c); i++) {
        const waste_tensor *tensor = &manifest->tensors[i];
        format_shape(tensor, &shape);
        if (shape.failed) sql_check(c, NULL, SQLITE_NOMEM);
        sql_execute(c, insert,
                    CELLS(model, cell_integer((int64_t)i), cell_string(tensor->name),
                          cell_string(tensor->format), cell_string(shape.data),
                          cell_integer(tensor->file), cell_integer(tensor->offset),
                          cell_integer(tensor->group), cell_integer(tensor->scale_offset),
                          tensor->checksum < 0 ? NULL_CELL : cell_integer(tensor->checksum)));
    }
    buffer_free(&shape);
    sqlite3_finalize(insert);
}

static void save_banks(call *c, cell model, const waste_manifest *manifest) {
    sqlite3_stmt *insert =
        sql_prepare(c, "INSERT INTO waste.waste_banks VALUES (?, ?, ?, ?, ?, ?, ?)");
    for (size_t i = 0; i < manifest->bank_count && sql_ok(c); i++) {
        const waste_bank *bank = &manifest->banks[i];
        sql_execute(c, insert,
                    CELLS(model, cell_integer((int64_t)i), cell_integer(bank->layer),
                          cell_integer(bank->file), cell_integer(bank->experts),
                          cell_integer(bank->stride), cell_integer(bank->codebook_base)));
    }
    sqlite3_finalize(insert);
}

bool manifest_save(call *c, const char *model, const waste_manifest *manifest) {
    manifest_delete(c, model);
    save_files(c, cell_string(model), manifest);
    save_tensors(c, cell_string(model), manifest);
    save_banks(c, cell_string(model), manifest);
    return sql_ok(c);
}

bool manifest_delete(call *c, const char *model) {
    sql_run(c, "DELETE FROM waste.waste_files WHERE model = ?", CELLS(cell_string(model)));
    sql_run(c, "DELETE FROM waste.waste_tensors WHERE model = ?", CELLS(cell_string(model)));
    return sql_run(c, "DELETE FROM waste.waste_banks WHERE model = ?", CELLS(cell_string(model)));
}

// ---- Loading ----

typedef struct {
    call *call;
    waste_manifest *manifest;
    sqlite3_stmt *row;  // its first column is `id`
    const char *bad_column;
} loader;

static void require(loader *l, int column, bool valid) {
    if (valid || l->bad_column) return;
    l->bad_column = sqlite3_column_name(l->row, column);
    if (!l->bad_column) sql_check(l->call, NULL, SQLITE_NOMEM);
}

static int64_t read_integer(loader *l, int column, int64_t least, int64_t most) {
    require(l, column, sqlite3_column_type(l->row, column) == SQLITE_INTEGER);
    int64_t value = sqlite3_column_int64(l->row, column);
    require(l, column, value >= least && value <= most);
    return value;
}

static int read_count(loader *l, int column) {
    return (int)read_integer(l, column, 0, INT_MAX);
}

static int read_file_index(loader *l, int column) {
    return (int)read_integer(l, column, 0, (int64_t)l->manifest->file_count - 1);
}

static char *copy_string(call *c, const char *text) {
    char *copy = strdup(text);
    if (!copy) sql_check(c, NULL, SQLITE_NOMEM);
    return copy;
}

static bool parse_shape(const char *text, waste_tensor *tensor) {
    if (strcmp(text, "[]") == 0) return true;
    for (char before = '['; *text == before; before = ',') {
        if (tensor->rank == COUNT_OF(tensor->shape)) return false;
        char *end;
        long long size = strtoll(text + 1, &end, 10);
        if (end == text + 1 || size < 0 || size == LLONG_MAX) return false;
        tensor->shape[tensor->rank++] = size;
        text = end;
    }
    return tensor->rank > 0 && strcmp(text, "]") == 0;
}

static void read_file(loader *l, void *item) {
    waste_file *file = item;
    file->name = copy_string(l->call, sql_string(l->call, l->row, 1));
    file->bytes = read_integer(l, 2, 0, INT64_MAX);
    file->modified = read_integer(l, 3, INT64_MIN, INT64_MAX);
}

static void read_tensor(loader *l, void *item) {
    waste_tensor *tensor = item;
    tensor->name = copy_string(l->call, sql_string(l->call, l->row, 1));
    const char *format = sql_string(l->call, l->row, 2);
    require(l, 2, strlen(format) < sizeof tensor->format);
    memcpy(tensor->format, format, strnlen(format, sizeof tensor->format - 1));
    require(l, 3, parse_shape(sql_string(l->call, l->row, 3), tensor));
    tensor->file = read_file_index(l, 4);
    tensor->offset = read_integer(l, 5, 0, INT64_MAX);
    tensor->group = read_count(l, 6);
    tensor->scale_offset = read_integer(l, 7, -1, INT64_MAX);
    tensor->checksum = read_integer(l, 8, -1, UINT32_MAX);
}

static void read_bank(loader *l, void *item) {
    waste_bank *bank = item;
    bank->layer = read_count(l, 1);
    bank->file = read_file_index(l, 2);
    bank->experts = read_count(l, 3);
    bank->stride = read_integer(l, 4, 0, INT64_MAX);
    bank->codebook_base = read_count(l, 5);
}

typedef struct {
    const char *table, *query;
    size_t item_size;
    void (*read)(loader *l, void *item);
} manifest_part;

static const manifest_part FILES = {
    "waste_files",
    "SELECT id, name, bytes, modified FROM waste.waste_files WHERE model = ? ORDER BY id",
    sizeof(waste_file), read_file};

static const manifest_part TENSORS = {
    "waste_tensors",
    "SELECT id, name, format, shape, file, offset, group_size, scale_offset, "
    "ifnull(checksum, -1) AS checksum FROM waste.waste_tensors WHERE model = ? ORDER BY id",
    sizeof(waste_tensor), read_tensor};

static const manifest_part BANKS = {"waste_banks",
                                    "SELECT id, layer, file, experts, stride, codebook_base "
                                    "FROM waste.waste_banks WHERE model = ? ORDER BY id",
                                    sizeof(waste_bank), read_bank};

static void refuse_row(const loader *l, const char *table, long long id) {
    waste_error *error = &l->call->error;
    if (strcmp(l->bad_column, "id") == 0)
        error_set(error, WASTE_DAMAGED, "%s: row %lld is missing; attach the model again", table,
                  id);
    else
        error_set(error, WASTE_DAMAGED, "%s: row %lld has an impossible %s; attach the model again",
                  table, id, l->bad_column);
    l->call->code = WASTE_SQLITE_CODE(WASTE_DAMAGED);
}

// Gives what it has read even on failure, for waste_manifest_free() to release.
static void *load_part(loader *l, const char *model, const manifest_part *part, size_t *count) {
    call *c = l->call;
    buffer items = {0};
    l->row = sql_query(c, part->query, CELLS(cell_string(model)));
    while (sql_step(c, l->row)) {
        void *item = buffer_extend(&items, part->item_size);
        if (!item) break;
        int64_t id = (int64_t)(*count)++;
        read_integer(l, 0, id, id);
        part->read(l, memset(item, 0, part->item_size));
        if (l->bad_column && sql_ok(c)) refuse_row(l, part->table, id);
    }
    if (items.failed) sql_check(c, NULL, SQLITE_NOMEM);
    sqlite3_finalize(l->row);
    return items.data;
}

waste_manifest *manifest_load(call *c, const char *model, const char *path, const char *config,
                              const char *storage) {
    waste_manifest *manifest = calloc(1, sizeof *manifest);
    if (!manifest) return (void)fail_memory(&c->error), NULL;
    manifest->path = copy_string(c, path);
    manifest->config = copy_string(c, config);
    manifest->storage = copy_string(c, storage);
    loader l = {.call = c, .manifest = manifest};
    manifest->files = load_part(&l, model, &FILES, &manifest->file_count);
    manifest->tensors = load_part(&l, model, &TENSORS, &manifest->tensor_count);
    manifest->banks = load_part(&l, model, &BANKS, &manifest->bank_count);
    if (sql_ok(c)) return manifest;
    waste_manifest_free(manifest);
    return NULL;
}

uint64_t manifest_digest(const waste_manifest *manifest) {
    uint64_t digest = 0;
    for (size_t i = 0; i < manifest->file_count; i++) {
        const waste_file *file = &manifest->files[i];
        digest = hash_bytes(digest, file->name, strlen(file->name));
        digest = hash_word(hash_word(digest, (uint64_t)file->bytes), (uint64_t)file->modified);
    }
    return digest;
}
