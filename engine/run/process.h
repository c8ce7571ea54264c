// What all models share: one lock, the settings and the thread pool.
//
// The lock guards every field of engine/run/ that more than one thread touches. It is never held
// during arithmetic or reads, so one is enough.
#pragma once

#include "os/static_lock.h"
#include "run/settings.h"

// A pool and its users. After the settings change, the old one lives until its models reload.
typedef struct {
    pool *workers;
    int first_cpu;  // for the scheduler that drives it, or -1
    int users;
} crew;

typedef struct {
    static_lock lock;
    pthread_cond_t memory_moved;  // a step ended, or memory was given back
    process_settings settings;
    int64_t default_budget;
    int64_t awaited_bytes;  // that callers want the schedulers to give up
    waste_model *models;
    crew *crew;
} process_state;

extern process_state process;

// Takes the lock and gives the id of the process. The child of a fork() starts afresh, and must
// leave alone whatever was made under another id: its threads are gone, its mutexes may be held.
int process_enter(void);
void process_leave(void);

// These need the lock.
int64_t process_budget(const process_settings *settings);
int process_threads(const process_settings *settings);
crew *crew_join(waste_error *error);
void crew_quit(crew *team);
