// The extension, for programs that link libwaste.a rather than load waste0.so:
//
//     sqlite3_auto_extension((void (*)(void))sqlite3_waste_init);
#ifndef WASTE_SQLITE_H
#define WASTE_SQLITE_H

#include <sqlite3.h>

#ifdef __cplusplus
extern "C" {
#endif

// For SQLite to call, since only it can supply `api`.
int sqlite3_waste_init(sqlite3 *db, char **message, const sqlite3_api_routines *api);

#ifdef __cplusplus
}
#endif

#endif
