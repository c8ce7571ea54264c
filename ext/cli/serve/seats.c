#include "cli/serve/seats.h"

#include <stdlib.h>

bool seating_start(seating *s, const char *uri, size_t count, waste_error *error) {
    seat *seats = calloc(count, sizeof *seats);
    if (!seats) return fail_memory(error);
    *s = (seating){PTHREAD_MUTEX_INITIALIZER, uri, seats, count};
    return true;
}

void seating_end(seating *s) {
    for (size_t i = 0; i < s->count; i++) database_close(&s->seats[i].db);
    free(s->seats);
}

size_t seating_taken(seating *s) {
    size_t taken = 0;
    pthread_mutex_lock(&s->mutex);
    for (size_t i = 0; i < s->count; i++) taken += s->seats[i].taken;
    pthread_mutex_unlock(&s->mutex);
    return taken;
}

// The first free one, which is the likeliest to be connected.
seat *seat_take(seating *s) {
    seat *place = NULL;
    pthread_mutex_lock(&s->mutex);
    for (size_t i = 0; !place && i < s->count; i++)
        if (!s->seats[i].taken) place = &s->seats[i];
    if (place) place->taken = true;
    pthread_mutex_unlock(&s->mutex);
    return place;
}

bool seat_connect(const seating *s, seat *place) {
    if (place->db.handle ||
        database_open(&place->db, s->uri, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, &place->error))
        return true;
    database_close(&place->db);
    return false;
}

void seat_leave(seating *s, seat *place) {
    place->error.status = WASTE_OK;
    pthread_mutex_lock(&s->mutex);
    place->taken = false;
    pthread_mutex_unlock(&s->mutex);
}
