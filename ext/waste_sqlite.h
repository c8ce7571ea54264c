// The extension, for programs that link libwaste.a rather than load waste0.so:
//
//     sqlite3_auto_extension((void (*)(void))sqlite3_waste_init);
#ifndef WASTE_SQLITE_H
#define WASTE_SQLITE_H

#include <sqlite3.h>

#ifdef __cplusplus
extern "C" {
#endif

// The extended result code of a call that failed with this waste_status. Its primary code is
// SQLITE_ERROR. Failures of SQLite's own keep their codes, and WASTE_CANCELLED is SQLITE_INTERRUPT.
#define WASTE_SQLITE_CODE(status) (SQLITE_ERROR | (64 + (int)(status)) << 8)

// For SQLite to call, since only it can supply `api`.
int sqlite3_waste_init(sqlite3 *db, char **message, const sqlite3_api_routines *api);
// For connections that run strangers' SQL: only the calls that ask an attached model a question.
int waste_visitor_init(sqlite3 *db, char **message, const sqlite3_api_routines *api);

#ifdef __cplusplus
}
#endif

#endif
