// What only macOS does.
#include "base/numbers.h"  // first, or <sys/sysctl.h> brings a MIN and MAX of its own

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <mach/mach.h>
#include <pthread/qos.h>
#include <sys/mman.h>
#include <sys/sysctl.h>

#include "os/memory.h"
#include "os/posix/posix.h"

// The budget and the models belong to the process, not to the connection that loaded the dylib.
__attribute__((constructor)) static void stay_loaded(void) {
    static Dl_info self;
    if (dladdr(&self, &self)) dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

// 0 for a name that this version lacks. Both widths of number are little-endian.
static int64_t system_number(const char *name) {
    int64_t number = 0;
    size_t size = sizeof number;
    return sysctlbyname(name, &number, &size, NULL, 0) == 0 ? number : 0;
}

// Read-ahead would bring the neighbours of an expert into the cache.
bool system_set_direct(system_file *file, bool direct) {
    if (fcntl(file->descriptor, F_NOCACHE, direct) == -1) return false;
    fcntl(file->descriptor, F_RDAHEAD, !direct);
    return true;
}

void file_will_need(os_file *file, int64_t offset, size_t size) {
    struct radvisory range = {.ra_offset = offset, .ra_count = (int)MIN(size, INT_MAX)};
    if (!file_is_direct(file)) fcntl(file->system->descriptor, F_RDADVISE, &range);
}

struct timespec posix_modified(const struct stat *facts) {
    return facts->st_mtimespec;
}

// Fresh pages take their place, since MADV_DONTNEED would leave them charged to the process.
void system_drop_pages(void *pages, size_t bytes) {
    (void)mmap(pages, bytes, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANON, -1, 0);
}

void posix_prefer_huge_pages(void *pages, size_t bytes) {
    (void)pages, (void)bytes;
}

// RAM less programs' own pages, wired ones and the compressor's. Cached files count as free.
int64_t memory_available(void) {
    int64_t installed = system_number("hw.memsize");
    vm_statistics64_data_t pages;
    mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
    mach_port_t host = mach_host_self();
    kern_return_t result = host_statistics64(host, HOST_VM_INFO64, (host_info64_t)&pages, &count);
    mach_port_deallocate(mach_task_self(), host);
    if (result != KERN_SUCCESS) return installed;
    int64_t used = (int64_t)pages.internal_page_count - pages.purgeable_count + pages.wire_count +
                   pages.compressor_page_count;
    return MAX(installed - used * (int64_t)vm_kernel_page_size, 0);
}

// The system offers no way.
void thread_pin(int cpu) {
    (void)cpu;
}

// The class decides which kind of core a thread gets, and how soon.
void system_take_role(thread_role role) {
    pthread_set_qos_class_self_np(
        role == THREAD_IO ? QOS_CLASS_USER_INTERACTIVE : QOS_CLASS_USER_INITIATED, 0);
}

// Performance cores only: every step would wait for the task that an efficiency core took.
int cpu_count(void) {
    int64_t count = system_number("hw.perflevel0.physicalcpu");
    if (!count) count = system_number("hw.physicalcpu");
    return (int)MAX(count, 1);
}

// All Apple silicon does.
bool cpu_has_dot_products(void) {
    return true;
}

void system_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, double seconds) {
    struct timespec delay = timespec_of(seconds);
    pthread_cond_timedwait_relative_np(condition, mutex, &delay);
}
