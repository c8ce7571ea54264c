// Our tables: their version, and changing them in a transaction.
//
// Each numbered file in sql/ takes the schema from the version before to its own number, and is
// never edited once released. Reading never migrates, so it works on a read-only database.
#pragma once

#include "core/call.h"

// 0 when there are no tables yet. Fails on a version from a later release.
bool schema_version(call *c, int *version);

// Whether a statement that writes is running, under which no transaction can begin or commit.
bool schema_under_writer(const call *c);

// Brings the tables up to date and runs `write`, wholly or not at all. This commits, or nests in
// the caller's transaction if there is one. It refuses to run under a writer.
bool schema_write(call *c, bool (*write)(call *c, void *context), void *context);
// The same, but under a writer it becomes part of that statement. There a failure undoes earlier
// writes only if it is SQLite's own, such as a full disk or an interrupt.
bool schema_write_anywhere(call *c, bool (*write)(call *c, void *context), void *context);
