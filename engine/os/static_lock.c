#include "os/static_lock.h"

#include <unistd.h>

// Compares ids rather than using pthread_atfork(), whose handlers outlive an unloaded library.
bool static_lock_take(static_lock *lock) {
    int self = (int)getpid();
    for (int seen; (seen = atomic_load(&lock->process)) != self; cpu_relax()) {
        if (seen == -self || !atomic_compare_exchange_strong(&lock->process, &seen, -self))
            continue;
        pthread_mutex_init(&lock->mutex, NULL);
        pthread_mutex_lock(&lock->mutex);
        atomic_store(&lock->process, self);
        return true;
    }
    pthread_mutex_lock(&lock->mutex);
    return false;
}

void static_lock_release(static_lock *lock) {
    pthread_mutex_unlock(&lock->mutex);
}
