// A lock for static data that the child of a fork() finds free, whichever thread held it.
#pragma once

#include "os/thread.h"

// Starts as zeros.
typedef struct {
    pthread_mutex_t mutex;
    atomic_int process;  // the id that it is ready for; negated while one thread makes it so
} static_lock;

// Returns true the first time in each process. Whatever the lock guards may then be half changed,
// or belong to threads that are gone.
bool static_lock_take(static_lock *lock);
void static_lock_release(static_lock *lock);
