// Threads and time on POSIX systems.
#include "os/thread.h"

#include <fenv.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/numbers.h"
#include "os/linux.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#ifdef __linux__
#include <sched.h>
#include <sys/syscall.h>

// The main thread's, since the caller may be one that we pinned.
static bool process_affinity(cpu_set_t *cpus) {
    return sched_getaffinity(getpid(), sizeof *cpus, cpus) == 0;
}

void thread_pin(int cpu) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    if (cpu >= 0) CPU_SET(cpu, &cpus);
    if (cpu >= 0 || process_affinity(&cpus)) sched_setaffinity(0, sizeof cpus, &cpus);
}

// Since Linux 6.12 a thread that asks for a short slice preempts a busy one when it wakes, with no
// privilege. Older kernels ignore the request.
static void shorten_time_slice(void) {
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
    if (attributes.policy != SCHED_OTHER) return;
    attributes.runtime = 100000;  // nanoseconds: the least allowed
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

// A second thread on a core only competes for its vector units.
int cpu_count(void) {
    cpu_set_t allowed, cores;
    int64_t count = sysconf(_SC_NPROCESSORS_ONLN), quota = linux_cpu_quota("");
    if (process_affinity(&allowed)) {
        CPU_ZERO(&cores);
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
            if (CPU_ISSET(cpu, &allowed)) CPU_SET(linux_core_of("", cpu), &cores);
        count = CPU_COUNT(&cores);
    }
    return (int)MAX(MIN(count, quota), 1);
}

#else

static void shorten_time_slice(void) {}

void thread_pin(int cpu) {
    (void)cpu;
}

int cpu_count(void) {
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return (int)MAX(count, 1);
}

#endif

// Subnormals are flushed because a decaying recurrent state fills with them, and they are slow.
static void fix_float_mode(void) {
    fesetenv(FE_DFL_ENV);
#if defined(__x86_64__)
    _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(UINT64_C(1) << 24));
#endif
}

void cpu_relax(void) {
#if defined(__x86_64__)
    _mm_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

typedef struct {
    thread_role role;
    void *(*run)(void *);
    void *argument;
} thread_job;

static void *begin_thread(void *argument) {
    thread_job job = *(thread_job *)argument;
    free(argument);
    thread_pin(-1);
    if (job.role == THREAD_COMPUTE) fix_float_mode();
    if (job.role == THREAD_IO) shorten_time_slice();
    return job.run(job.argument);
}

// A new thread inherits its creator's signal mask. Faults stay open for the host's crash handler.
static int create_masked(pthread_t *thread, const pthread_attr_t *attributes, thread_job *job) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++) sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int cause = pthread_create(thread, attributes, begin_thread, job);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return cause;
}

bool thread_start(pthread_t *thread, thread_role role, void *(*run)(void *), void *argument,
                  waste_error *error) {
    thread_job *job = malloc(sizeof *job);
    if (!job) return fail_memory(error);
    *job = (thread_job){role, run, argument};
    pthread_attr_t attributes;
    int cause = pthread_attr_init(&attributes);
    if (!cause) {
        pthread_attr_setstacksize(&attributes, 3 * MIB / 2);
        cause = create_masked(thread, &attributes, job);
        pthread_attr_destroy(&attributes);
    }
    if (!cause) return true;
    free(job);
    return fail(error, WASTE_NO_MEMORY, "cannot start a thread: %s", strerror(cause));
}

static double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double clock_seconds(void) {
    return seconds_on(CLOCK_MONOTONIC);
}

static struct timespec time_after(clockid_t clock, double seconds) {
    double when = seconds_on(clock) + seconds;
    time_t whole = (time_t)when;
    return (struct timespec){whole, (long)((when - (double)whole) * 1e9)};
}

bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, double deadline) {
    // Capped so that an infinite deadline converts; waking early is allowed.
    double seconds = deadline - clock_seconds();
    if (seconds <= 0) return false;
#ifdef __GLIBC__
    struct timespec until = time_after(CLOCK_MONOTONIC, MIN(seconds, 3600));
    pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until);
#else
    struct timespec until = time_after(CLOCK_REALTIME, MIN(seconds, 3600));
    pthread_cond_timedwait(condition, mutex, &until);
#endif
    return clock_seconds() < deadline;
}
