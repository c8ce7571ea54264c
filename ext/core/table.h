// Table-valued functions: each file describes its own, and this speaks to SQLite for all of them.
#pragma once

#include "core/call.h"

enum { TABLE_MOST_COLUMNS = 24, TABLE_MOST_ARGUMENTS = 18 };

// Unlike a scalar function, a table cannot take just any number.
#define IMAGE_ARGUMENTS                                                                            \
    "image", "image2", "image3", "image4", "image5", "image6", "image7", "image8", "image9",       \
        "image10", "image11", "image12", "image13", "image14", "image15", "image16"

// What the query says about the rows it wants. Both are hints: SQLite filters the rows itself.
typedef struct {
    const cell *key;  // only those whose first column equals this, or NULL
    int64_t limit;    // probably no more than this many, or -1
} table_hints;

typedef struct {
    const char *name;
    const char *columns;  // separated by commas
    const char *arguments[TABLE_MOST_ARGUMENTS];
    int required;  // how many of the arguments

    // The state starts as zeros and lasts for the statement, in which a join may start it often.
    size_t state_size;
    bool (*start)(call *c, void *state, table_hints hints);
    // Fills a row of NULLs with cells that last until it is next called, or sets `*ended`.
    bool (*next)(call *c, void *state, cell *row, bool *ended);
    void (*clear)(void *state);
    // Set by a table that can look up a key: the row's number in a full scan, by which SQLite
    // recognizes it across the lookups of an OR or a FULL JOIN.
    int64_t (*position)(void *state);
} table_spec;

int table_register(connection *owner, const table_spec *spec);
// For any module's xConnect: declares its columns and bars it from stored schemas. Frees `sql`.
int table_declare(sqlite3 *db, buffer *sql, char **message);
