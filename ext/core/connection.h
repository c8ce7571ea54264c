// What the extension keeps for a database connection. It holds no prepared statement, so it never
// stands in the way of VACUUM or sqlite3_close().
#pragma once

#include "core/call.h"

struct connection {
    sqlite3 *db;
    struct open_model *models;
    int depth;       // of calls within calls
    int references;  // one for each thing registered
};

// Also adopts the host's SQLite. On failure, `*problem` is a static message.
connection *connection_new(sqlite3 *db, const sqlite3_api_routines *api, const char **problem);
connection *connection_retain(connection *owner);
// Has the type of the destructors that SQLite takes.
void connection_release(void *owner);

// A function's or table's description with its connection: the user data that SQLite hands back.
typedef struct {
    connection *owner;
    const void *spec;
} registration;

registration *registration_new(connection *owner, const void *spec);
void registration_free(void *entry);
