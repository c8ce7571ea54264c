#include "core/connection.h"

#include <stdlib.h>

#include "core/models.h"
#include "os/static_lock.h"

SQLITE_EXTENSION_INIT1

static static_lock api_lock;
static int api_users;

// A process can hold two copies of SQLite, as Python does with sqlite3 and APSW. There is one
// pointer to the routines, and one copy's routines would crash on the other's connections.
static bool adopt_api(const sqlite3_api_routines *api) {
    static_lock_take(&api_lock);
    if (api_users == 0) sqlite3_api = api;
    bool adopted = sqlite3_api == api;
    api_users += adopted;
    static_lock_release(&api_lock);
    return adopted;
}

connection *connection_new(sqlite3 *db, const sqlite3_api_routines *api, const char **problem) {
    *problem = "waste needs SQLite 3.40 or later";
    if (api->libversion_number() < 3040000) return NULL;
    *problem = "out of memory";
    connection *owner = malloc(sizeof *owner);
    if (!owner) return NULL;
    *owner = (connection){.db = db, .references = 1};
    if (adopt_api(api)) return owner;
    *problem = "waste is in use by another copy of SQLite in this process";
    free(owner);
    return NULL;
}

connection *connection_retain(connection *owner) {
    owner->references++;
    return owner;
}

void connection_release(void *owner) {
    connection *self = owner;
    if (--self->references > 0) return;
    models_close(self);
    free(self);
    static_lock_take(&api_lock);
    api_users--;
    static_lock_release(&api_lock);
}

registration *registration_new(connection *owner, const void *spec) {
    registration *entry = malloc(sizeof *entry);
    if (entry) *entry = (registration){connection_retain(owner), spec};
    return entry;
}

void registration_free(void *entry) {
    connection_release(((registration *)entry)->owner);
    free(entry);
}
