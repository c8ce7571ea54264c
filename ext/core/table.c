#include "core/table.h"

#include <stdlib.h>
#include <string.h>

#include "core/connection.h"
#include "core/statement.h"

// The values that a scan may start with. A plan has a bit for each that it passes, in this order.
enum { KEY_SLOT = TABLE_MOST_ARGUMENTS, LIMIT_SLOT, OFFSET_SLOT, SLOT_COUNT };

typedef struct {
    sqlite3_vtab base;
    connection *owner;
    const table_spec *spec;
    int column_count, argument_count;
    struct cursor *just_opened;
} table;

typedef struct cursor {
    sqlite3_vtab_cursor base;
    statement kept;
    void *state;
    sqlite3_value *values[SLOT_COUNT];
    cell slots[SLOT_COUNT];
    cell row[TABLE_MOST_COLUMNS];
    int64_t rowid;
    bool ended;
} cursor;

int table_declare(sqlite3 *db, buffer *sql, char **message) {
    int code = sql->failed ? SQLITE_NOMEM : sqlite3_declare_vtab(db, sql->data);
    buffer_free(sql);
    if (code == SQLITE_OK) return sqlite3_vtab_config(db, SQLITE_VTAB_DIRECTONLY);
    // Or SQLite would report an interrupt as "vtable constructor failed".
    if (code != SQLITE_NOMEM) *message = sqlite3_mprintf("%s", sqlite3_errmsg(db));
    return code;
}

static int table_connect(sqlite3 *db, void *data, int argc, const char *const *argv,
                         sqlite3_vtab **result, char **message) {
    (void)argc, (void)argv;
    const registration *entry = data;
    table shape = {.owner = entry->owner, .spec = entry->spec, .column_count = 1};
    for (const char *at = shape.spec->columns; *at; at++) shape.column_count += *at == ',';

    buffer sql = {0};
    buffer_format(&sql, "CREATE TABLE x(%s", shape.spec->columns);
    for (int i = 0; i < TABLE_MOST_ARGUMENTS && shape.spec->arguments[i]; i++) {
        buffer_format(&sql, ", %s HIDDEN", shape.spec->arguments[i]);
        shape.argument_count++;
    }
    buffer_append_text(&sql, ")");
    int code = table_declare(db, &sql, message);
    if (code != SQLITE_OK) return code;

    table *self = malloc(sizeof *self);
    if (!self) return SQLITE_NOMEM;
    *self = shape;
    *result = &self->base;
    return SQLITE_OK;
}

static int table_disconnect(sqlite3_vtab *base) {
    free(base);
    return SQLITE_OK;
}

// The slot that a constraint can fill, or -1.
static int slot_of(const table *self, sqlite3_index_info *info, int index) {
    const struct sqlite3_index_constraint *constraint = &info->aConstraint[index];
    if (constraint->op == SQLITE_INDEX_CONSTRAINT_LIMIT) return info->nOrderBy ? -1 : LIMIT_SLOT;
    if (constraint->op == SQLITE_INDEX_CONSTRAINT_OFFSET) return info->nOrderBy ? -1 : OFFSET_SLOT;
    if (constraint->op != SQLITE_INDEX_CONSTRAINT_EQ) return -1;
    if (constraint->iColumn >= self->column_count) return constraint->iColumn - self->column_count;
    bool is_key = self->spec->position && constraint->iColumn == 0 &&
                  sqlite3_stricmp(sqlite3_vtab_collation(info, index), "BINARY") == 0;
    return is_key ? KEY_SLOT : -1;
}

static int table_best_index(sqlite3_vtab *base, sqlite3_index_info *info) {
    int constraints[SLOT_COUNT], usable = 0, unusable = 0;
    for (int i = 0; i < info->nConstraint; i++) {
        int slot = slot_of((table *)base, info, i);
        if (slot < 0 || usable & 1 << slot) continue;
        constraints[slot] = i;
        *(info->aConstraint[i].usable ? &usable : &unusable) |= 1 << slot;
    }
    // An argument comes from a table that this plan would visit later.
    if (unusable & ~usable & ((1 << TABLE_MOST_ARGUMENTS) - 1)) return SQLITE_CONSTRAINT;
    for (int slot = 0, passed = 0; slot < SLOT_COUNT; slot++) {
        if (!(usable & 1 << slot)) continue;
        info->aConstraintUsage[constraints[slot]].argvIndex = ++passed;
        info->aConstraintUsage[constraints[slot]].omit = slot < TABLE_MOST_ARGUMENTS;
    }
    info->idxNum = usable;
    info->estimatedRows = usable & 1 << KEY_SLOT ? 1 : 1000;
    info->estimatedCost = 1000.0 * (double)info->estimatedRows;
    return SQLITE_OK;
}

static int cursor_open(sqlite3_vtab *base, sqlite3_vtab_cursor **result) {
    table *self = (table *)base;
    cursor *scan = calloc(1, sizeof *scan);
    if (scan) scan->state = calloc(1, self->spec->state_size);
    if (!scan || !scan->state) {
        free(scan);
        return SQLITE_NOMEM;
    }
    self->just_opened = scan;
    *result = &scan->base;
    return SQLITE_OK;
}

static void free_values(cursor *scan) {
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        sqlite3_value_free(scan->values[slot]);
        scan->values[slot] = NULL;
        scan->slots[slot] = NULL_CELL;
    }
}

// For each row outside a correlated subquery, older versions of SQLite open a new cursor and then
// at once close the old one. The new one inherits its state, so that nothing is computed again.
static void bequeath(cursor *old, cursor *heir) {
    void *unused = heir->state;
    heir->state = old->state;
    heir->kept = old->kept;
    old->state = unused;
    old->kept = (statement){0};
}

static int cursor_close(sqlite3_vtab_cursor *base) {
    cursor *scan = (cursor *)base;
    table *self = (table *)base->pVtab;
    if (self->just_opened && self->just_opened != scan) bequeath(scan, self->just_opened);
    self->just_opened = NULL;
    self->spec->clear(scan->state);
    statement_clear(&scan->kept);
    free_values(scan);
    free(scan->state);
    free(scan);
    return SQLITE_OK;
}

static bool start(call *c, const table_spec *spec, cursor *scan) {
    for (int i = 0; i < spec->required; i++)
        if (!scan->values[i])
            return fail(&c->error, WASTE_INVALID, "the argument \"%s\" is missing",
                        spec->arguments[i]);
    int64_t limit = scan->slots[LIMIT_SLOT].integer, offset = scan->slots[OFFSET_SLOT].integer;
    table_hints hints = {.key = scan->values[KEY_SLOT] ? &scan->slots[KEY_SLOT] : NULL,
                         .limit = -1};
    if (limit > 0 && limit < INT32_MAX && offset >= 0 && offset < INT32_MAX)
        hints.limit = limit + offset;
    scan->rowid = 0;
    return spec->start(c, scan->state, hints);
}

static int advance(cursor *scan, bool starting) {
    table *self = (table *)scan->base.pVtab;
    self->just_opened = NULL;
    memset(scan->row, 0, sizeof scan->row);
    scan->ended = false;
    call c;
    bool ok =
        call_begin(&c, self->owner, &scan->kept, (cells){scan->slots, self->argument_count}) &&
        (!starting || start(&c, self->spec, scan)) &&
        self->spec->next(&c, scan->state, scan->row, &scan->ended);
    scan->rowid++;
    sqlite3_free(self->base.zErrMsg);
    self->base.zErrMsg = NULL;
    return call_end(&c, ok, self->spec->name, &self->base.zErrMsg);
}

static int cursor_filter(sqlite3_vtab_cursor *base, int plan, const char *unused, int count,
                         sqlite3_value **values) {
    (void)unused, (void)count;
    cursor *scan = (cursor *)base;
    free_values(scan);
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        if (!(plan & 1 << slot)) continue;
        scan->values[slot] = sqlite3_value_dup(*values++);
        if (!scan->values[slot] || !cell_read(scan->values[slot], &scan->slots[slot]))
            return SQLITE_NOMEM;
    }
    return advance(scan, true);
}

static int cursor_next(sqlite3_vtab_cursor *base) {
    return advance((cursor *)base, false);
}

static int cursor_eof(sqlite3_vtab_cursor *base) {
    return ((cursor *)base)->ended;
}

static int cursor_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column) {
    const cursor *scan = (cursor *)base;
    int visible = ((table *)base->pVtab)->column_count;
    cell_return(context, column < visible ? scan->row[column] : scan->slots[column - visible]);
    return SQLITE_OK;
}

static int cursor_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid) {
    const cursor *scan = (cursor *)base;
    const table_spec *spec = ((table *)base->pVtab)->spec;
    *rowid = spec->position ? spec->position(scan->state) : scan->rowid;
    return SQLITE_OK;
}

// Without xCreate, CREATE VIRTUAL TABLE cannot store one in a database.
static const sqlite3_module MODULE = {
    .xConnect = table_connect,
    .xBestIndex = table_best_index,
    .xDisconnect = table_disconnect,
    .xOpen = cursor_open,
    .xClose = cursor_close,
    .xFilter = cursor_filter,
    .xNext = cursor_next,
    .xEof = cursor_eof,
    .xColumn = cursor_column,
    .xRowid = cursor_rowid,
};

int table_register(connection *owner, const table_spec *spec) {
    registration *entry = registration_new(owner, spec);
    if (!entry) return SQLITE_NOMEM;
    return sqlite3_create_module_v2(owner->db, spec->name, &MODULE, entry, registration_free);
}
