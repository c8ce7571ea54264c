// Memory and CPU limits, read from mock /proc and /sys trees, and the threads that we start.
#include <fenv.h>
#include <float.h>
#include <signal.h>

#include "base/numbers.h"
#include "os/linux/limits.h"
#include "os/memory.h"
#include "os/thread.h"
#include "scratch.h"

#ifdef __linux__

static const char *tree;

static void put(const char *name, const char *text) {
    char path[256];
    snprintf(path, sizeof path, "%s/%s", tree, name);
    scratch_write(path, text, strlen(text));
}

static int64_t memory_left(void) {
    return linux_memory_left(scratch_path(tree));
}

static void start_tree(const char *name, const char *groups) {
    tree = name;
    put("proc/meminfo", "MemTotal: 9000 kB\nMemFree: 10 kB\nMemAvailable:    8000 kB\n");
    put("proc/self/cgroup", groups);
    CHECK(memory_left() == 8000 * KIB && linux_cpu_quota(scratch_path(tree)) == INT64_MAX);
}

static void test_cgroup_v2(void) {
    start_tree("v2", "0::/parent/child\n");
    put("sys/fs/cgroup/parent/child/memory.max", "max\n");
    put("sys/fs/cgroup/parent/memory.max", "5000\n");
    put("sys/fs/cgroup/parent/memory.current", "4000\n");
    put("sys/fs/cgroup/parent/memory.stat", "anon 1000\ninactive_file 2500\nactive_file 500\n");
    CHECK(memory_left() == 4000);
    put("sys/fs/cgroup/parent/child/memory.high", "3000\n");
    CHECK(memory_left() == 3000);
    put("sys/fs/cgroup/parent/child/memory.current", "3500\n");
    CHECK(memory_left() == 0);

    put("sys/fs/cgroup/parent/child/cpu.max", "max 100000\n");
    put("sys/fs/cgroup/parent/cpu.max", "250000 100000\n");
    CHECK(linux_cpu_quota(scratch_path(tree)) == 3);
}

static void test_cgroup_v1(void) {
    start_tree("v1", "5:cpuset:/other\n4:memory:/parent/child\n1:cpu,cpuacct:/parent\n0::/\n");
    put("sys/fs/cgroup/memory/parent/child/memory.limit_in_bytes", "9223372036854771712\n");
    put("sys/fs/cgroup/memory/parent/memory.limit_in_bytes", "5000\n");
    put("sys/fs/cgroup/memory/parent/memory.usage_in_bytes", "4000\n");
    put("sys/fs/cgroup/memory/parent/memory.stat",
        "inactive_file 1\ntotal_inactive_file 2000\ntotal_active_file 500\n");
    CHECK(memory_left() == 3500);

    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    put("sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "100\n");
    put("sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "100\n");
    put("sys/fs/cgroup/cpu/parent/cpu.cfs_quota_us", "200\n");
    put("sys/fs/cgroup/cpu/parent/cpu.cfs_period_us", "100\n");
    CHECK(linux_cpu_quota(scratch_path(tree)) == 2);
}

static void test_container_with_its_group_at_the_top(void) {
    start_tree("container", "4:memory:/docker/0123\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "700\n");
    CHECK(memory_left() == 700);
    put("sys/devices/system/cpu/cpu9/topology/thread_siblings_list", "1,9\n");
    CHECK(linux_core_of(scratch_path(tree), 9) == 1 && linux_core_of(scratch_path(tree), 4) == 4);
}

#endif

static void check_signals(bool ours) {
#ifdef _WIN32
    (void)ours;
#else
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    CHECK(sigismember(&blocked, SIGINT) == ours && !sigismember(&blocked, SIGSEGV));
#endif
}

static void *inspect_thread(void *unused) {
    volatile float least = FLT_MIN;
    CHECK(fegetround() == FE_TONEAREST && least / 2 == 0);
    check_signals(true);
    return unused;
}

static void test_threads_ignore_the_hosts_modes(void) {
    pthread_t thread;
    waste_error error;
    fesetround(FE_UPWARD);
    CHECK(thread_start(&thread, THREAD_COMPUTE, inspect_thread, NULL, &error));
    CHECK(pthread_join(thread, NULL) == 0);
    CHECK(fegetround() == FE_UPWARD);
    check_signals(false);
    CHECK(cpu_count() >= 1);
}

static void test_a_wait_ends_at_its_deadline(void) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    double deadline = clock_seconds() + 0.05;
    int wakings = 0;
    pthread_mutex_lock(&mutex);
    while (condition_wait_until(&never, &mutex, deadline)) wakings++;
    pthread_mutex_unlock(&mutex);
    CHECK(clock_seconds() >= deadline && wakings < 100);
}

int main(void) {
#ifdef __linux__
    test_cgroup_v2();
    test_cgroup_v1();
    test_container_with_its_group_at_the_top();
#endif
    test_threads_ignore_the_hosts_modes();
    test_a_wait_ends_at_its_deadline();
    CHECK(memory_available() > 0);
    return 0;
}
