// What only Linux does.
#include <fcntl.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/numbers.h"
#include "os/linux/limits.h"
#include "os/memory.h"
#include "os/posix/posix.h"

bool system_set_direct(system_file *file, bool direct) {
    return fcntl(file->descriptor, F_SETFL, direct ? O_DIRECT : 0) == 0;
}

void file_will_need(os_file *file, int64_t offset, size_t size) {
    if (!file_is_direct(file))
        posix_fadvise(file->system->descriptor, offset, (off_t)size, POSIX_FADV_WILLNEED);
}

struct timespec posix_modified(const struct stat *facts) {
    return facts->st_mtim;
}

void system_drop_pages(void *pages, size_t bytes) {
    madvise(pages, bytes, MADV_DONTNEED);
}

void posix_prefer_huge_pages(void *pages, size_t bytes) {
    madvise(pages, bytes, MADV_HUGEPAGE);
}

int64_t memory_available(void) {
    int64_t installed = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    int64_t left = linux_memory_left("");
    return MIN(installed, left);
}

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
void system_take_role(thread_role role) {
    if (role != THREAD_IO) return;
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

#ifdef __aarch64__
bool cpu_has_dot_products(void) {
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
}
#endif

void system_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, double seconds) {
#ifdef __GLIBC__
    struct timespec until = timespec_of(seconds_on(CLOCK_MONOTONIC) + seconds);
    pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until);
#else
    wait_by_calendar(condition, mutex, seconds);
#endif
}
