// One SQL value, with its text in UTF-8 whatever the database's encoding. A cell owns nothing.
#pragma once

#include <sqlite3ext.h>

#include "base/buffer.h"

SQLITE_EXTENSION_INIT3

typedef enum { CELL_NULL, CELL_INTEGER, CELL_REAL, CELL_TEXT, CELL_BLOB } cell_type;

typedef struct {
    cell_type type;
    int64_t integer;
    double real;
    waste_bytes bytes;  // for a number that came from SQLite, its text
} cell;

typedef struct {
    const cell *items;
    int count;
} cells;

#define NULL_CELL ((cell){0})
#define NO_CELLS ((cells){0})
#define CELLS(...) ((cells){(cell[]){__VA_ARGS__}, sizeof((cell[]){__VA_ARGS__}) / sizeof(cell)})

cell cell_integer(int64_t integer);
cell cell_real(double real);         // NaN is NULL
cell cell_string(const char *text);  // NULL is NULL
cell cell_text(waste_bytes text);
cell cell_blob(const void *data, size_t size);

// The cell lasts as long as the value. Fails only for lack of memory.
bool cell_read(sqlite3_value *value, cell *result);
// These two copy the cell's bytes.
int cell_bind(sqlite3_stmt *query, int parameter, cell value);
void cell_return(sqlite3_context *context, cell value);

// Appends the cells' types and bytes, so that equal lists, and only they, pack equally. Digests of
// this form are stored in waste_results: to change it is to redo every job.
void cells_pack(cells list, buffer *packed);
// Appends to `list` a cell for each one packed, pointing into `packed`.
void cells_unpack(waste_bytes packed, buffer *list);
