// What each system's folder supplies to the shared files here, beside its part of the public
// headers. Private to this folder.
#pragma once

#include <time.h>

#include "os/file.h"
#include "os/thread.h"
#include "os/writing.h"

typedef struct system_file system_file;

struct os_file {
    system_file *system;
    atomic_bool direct;
    char path[];
};

// Opens whatever the path leads to, without waiting. Even after a failure, a `system` that it has
// set is closed and freed.
bool system_open(os_file *file, waste_error *error);
void system_close(system_file *file);
// False if the file system refuses. Turning it off is safe while other threads read.
bool system_set_direct(system_file *file, bool direct);

// One read of at most 1 GiB. Gives the bytes read, 0 at the end of the file, or one of these.
enum { READ_FAILED = -1, READ_INTERRUPTED = -2, READ_REFUSED = -3 };
int64_t system_read(system_file *file, bool direct, int64_t offset, size_t size, void *destination);

struct os_output {
    union {
        int descriptor;
        void *handle;
    };
    char path[];
};

// On failure these give false or 0, and leave the cause for error_from_system().
bool system_create(os_output *output);
size_t system_write(os_output *output, int64_t offset, const void *bytes, size_t size);
void system_close_output(os_output *output);

size_t system_page_size(void);
// Takes whole pages out of memory at once, leaving them mapped.
void system_drop_pages(void *pages, size_t bytes);

// pthread_create(), for a thread that receives none of the host's signals.
int system_create_thread(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                         void *argument);
// Asks the scheduler to treat the calling thread as its role deserves.
void system_take_role(thread_role role);
// May wake early.
void system_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, double seconds);

static inline size_t gap_to_boundary(const void *address, size_t unit) {
    return -(uintptr_t)address % unit;
}

static inline double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline struct timespec timespec_of(double seconds) {
    time_t whole = (time_t)seconds;
    return (struct timespec){whole, (long)((seconds - (double)whole) * 1e9)};
}

// For systems with no better wait. Setting the clock back makes it longer.
static inline void wait_by_calendar(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                    double seconds) {
    struct timespec until = timespec_of(seconds_on(CLOCK_REALTIME) + seconds);
    pthread_cond_timedwait(condition, mutex, &until);
}
