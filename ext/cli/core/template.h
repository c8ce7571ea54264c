// A prompt such as 'Classify: {body}', as a SQL expression over the row of a table aliased `t`.
#pragma once

#include "cli/core/database.h"

typedef struct {
    buffer expression;  // reads the text between the columns from temp.waste_template
    buffer columns;     // those that it uses, each followed by a comma
} template;

bool template_compile(database *db, const char *text, const char *table, template *result);
void template_free(template *t);

// Appends `t."name"`, or fails with the names that the table does have.
bool append_column(database *db, const char *table, const char *name, buffer *sql);
