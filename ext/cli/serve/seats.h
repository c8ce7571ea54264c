// The requests that may be in progress at once. Each has a SQLite connection to itself.
#pragma once

#include <pthread.h>

#include "cli/core/database.h"

typedef struct {
    bool taken;
    database db;  // opened on first use
    waste_error error;
} seat;

typedef struct {
    pthread_mutex_t mutex;
    const char *uri;  // of the database in which the model is attached
    seat *seats;
    size_t count;
} seating;

bool seating_start(seating *s, const char *uri, size_t count, waste_error *error);
void seating_end(seating *s);
size_t seating_taken(seating *s);

// NULL if all are taken.
seat *seat_take(seating *s);
bool seat_connect(const seating *s, seat *place);
void seat_leave(seating *s, seat *place);
