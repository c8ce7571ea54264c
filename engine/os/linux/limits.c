#include "os/linux/limits.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers.h"

enum { TEXT_SIZE = 8192, PATH_SIZE = 4096 };

typedef int64_t group_limit(const char *group, int version);

// These files claim no size, so file_read_all() cannot read them. One that is absent is empty.
static void read_text(const char *folder, const char *name, char text[TEXT_SIZE]) {
    char path[PATH_SIZE];
    bool fits = snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_SIZE;
    int descriptor = fits ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    ssize_t size = descriptor < 0 ? 0 : read(descriptor, text, TEXT_SIZE - 1);
    text[MAX(size, 0)] = '\0';
    if (descriptor >= 0) close(descriptor);
}

// The number after `key` on the line that starts with it. "max" and -1 count as absent.
static int64_t read_number(const char *folder, const char *name, const char *key, int64_t absent) {
    char text[TEXT_SIZE], *rest, *end;
    read_text(folder, name, text);
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        if (strncmp(line, key, strlen(key)) != 0) continue;
        int64_t number = strtoll(line + strlen(key), &end, 10);
        return end == line + strlen(key) || number < 0 ? absent : number;
    }
    return absent;
}

static int64_t group_memory_left(const char *group, int version) {
    static const struct {
        const char *limit, *usage, *active_cache, *inactive_cache;
    } names[] = {
        {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file ",
         "total_inactive_file "},
        {"memory.max", "memory.current", "active_file ", "inactive_file "},
    };
    int64_t hard = read_number(group, names[version - 1].limit, "", INT64_MAX);
    int64_t throttled = read_number(group, "memory.high", "", INT64_MAX);
    int64_t limit = MIN(hard, throttled);
    if (limit == INT64_MAX) return limit;
    int64_t used = read_number(group, names[version - 1].usage, "", 0) -
                   read_number(group, "memory.stat", names[version - 1].active_cache, 0) -
                   read_number(group, "memory.stat", names[version - 1].inactive_cache, 0);
    return MAX(limit - MAX(used, 0), 0);
}

static int64_t group_cpu_quota(const char *group, int version) {
    int64_t quota, period;
    if (version == 1) {
        quota = read_number(group, "cpu.cfs_quota_us", "", 0);
        period = read_number(group, "cpu.cfs_period_us", "", 0);
    } else {
        char text[TEXT_SIZE], *rest;
        read_text(group, "cpu.max", text);
        quota = strtoll(text, &rest, 10);
        period = strtoll(rest, NULL, 10);
    }
    return quota > 0 && period > 0 ? DIVIDE_UP(quota, period) : INT64_MAX;
}

// A parent's limit binds its children. Climbing to the mount point also serves a container, which
// is told the host's path for its group but finds that group mounted at the top.
static int64_t least_in_ancestry(const char *root, const char *mount, const char *path, int version,
                                 group_limit *limit_of) {
    char group[PATH_SIZE];
    if (snprintf(group, sizeof group, "%s/sys/fs/cgroup/%s%s", root, mount, path) >= PATH_SIZE)
        return INT64_MAX;
    char *below_mount = group + strlen(group) - strlen(path);
    for (int64_t least = INT64_MAX;;) {
        int64_t limit = limit_of(group, version);
        least = MIN(least, limit);
        char *last = strrchr(below_mount, '/');
        if (!last) return least;
        *last = '\0';
    }
}

static bool lists(char *controllers, const char *wanted) {
    char *rest;
    for (char *name = strtok_r(controllers, ",", &rest); name; name = strtok_r(NULL, ",", &rest))
        if (strcmp(name, wanted) == 0) return true;
    return false;
}

static int64_t least_in_groups(const char *root, const char *controller, group_limit *limit_of) {
    char text[TEXT_SIZE], *rest;
    int64_t least = INT64_MAX;
    read_text(root, "proc/self/cgroup", text);
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        strsep(&line, ":");  // each line is id:controllers:path, with no controllers for v2
        char *controllers = strsep(&line, ":");
        if (!line) continue;
        int version = *controllers ? 1 : 2;
        if (version == 1 && !lists(controllers, controller)) continue;
        int64_t limit =
            least_in_ancestry(root, version == 1 ? controller : "", line, version, limit_of);
        least = MIN(least, limit);
    }
    return least;
}

int64_t linux_memory_left(const char *root) {
    int64_t ram = read_number(root, "proc/meminfo", "MemAvailable:", -1);
    int64_t groups = least_in_groups(root, "memory", group_memory_left);
    return ram < 0 ? groups : MIN(ram * KIB, groups);
}

int64_t linux_cpu_quota(const char *root) {
    return least_in_groups(root, "cpu", group_cpu_quota);
}

int linux_core_of(const char *root, int cpu) {
    char name[96];
    snprintf(name, sizeof name, "sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu);
    return (int)read_number(root, name, "", cpu);
}
