// However a conversion is stopped, the same call goes on to the bytes of one that never was.
#ifdef __linux__
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/numbers.h"
#include "os/file.h"
#include "scratch.h"

static enum { HONEST, KILLED, DISK_FULL } fate;
static atomic_int calls_left, writes;
static bool reports_no_space;
static waste_manifest *source;
static waste_error error;

static bool fails_now(void) {
    if (fate == HONEST || calls_left-- > 0) return false;
    if (fate == KILLED) raise(SIGKILL);
    errno = ENOSPC;
    return true;
}

// These stand in front of the C library's. A write comes in halves, so that it can be torn.
ssize_t pwrite(int descriptor, const void *bytes, size_t size, off_t offset) {
    ssize_t (*real)(int, const void *, size_t, off_t) = dlsym(RTLD_NEXT, "pwrite");
    writes++;
    return fails_now() ? -1 : real(descriptor, bytes, size > 4096 ? size / 2 : size, offset);
}

int fsync(int descriptor) {
    (void)descriptor;
    return fails_now() ? -1 : 0;
}

int statvfs(const char *path, struct statvfs *facts) {
    (void)path;
    *facts = (struct statvfs){
        .f_frsize = 4096, .f_blocks = 1 << 30, .f_bavail = reports_no_space ? 9 : 1 << 29};
    return 0;
}

static bool convert_watched(const char *folder, const char *options, waste_observer observer) {
    char *target = strdup(scratch_path(folder));
    char *summary = waste_convert(source, target, options, observer, &error);
    bool ok = summary;
    waste_free(summary);
    free(target);
    return ok;
}

static bool convert(const char *folder, const char *options) {
    return convert_watched(folder, options, (waste_observer){0});
}

static buffer read_in(const char *folder, const char *name) {
    buffer contents = {0};
    char *path = path_join(scratch_path(folder), name);
    CHECK(file_read_all(path, GIB, &contents, &error));
    free(path);
    return contents;
}

// Removes the second folder's files, too.
static void check_same(const char *wanted, const char *folder) {
    buffer names = {0}, others = {0};
    CHECK(folder_list(scratch_path(wanted), &names, &error));
    CHECK(folder_list(scratch_path(folder), &others, &error) && others.size == names.size);
    for (const char *name = names.data; name < names.data + names.size; name += strlen(name) + 1) {
        buffer a = read_in(wanted, name), b = read_in(folder, name);
        CHECK(a.size == b.size && memcmp(a.data, b.data, a.size) == 0);
        char *path = path_join(scratch_path(folder), name);
        CHECK(remove(path) == 0);
        free(path), buffer_free(&a), buffer_free(&b);
    }
    buffer_free(&names), buffer_free(&others);
}

// False if it finished first.
static bool kill_after(int calls, const char *options) {
    pid_t child = fork();
    if (child == 0) {
        fate = KILLED, calls_left = calls;
        _exit(!convert("broken", options));
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    CHECK(WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL : WEXITSTATUS(status) == 0);
    return WIFSIGNALED(status);
}

static void check_kills(const char *wanted, const char *options, int all_writes) {
    for (int kills = 0; kills < 10;) {
        // Allowances grow, since a layer must be finished for a run to count for anything.
        for (int calls = random_below(20); kill_after(calls, options); kills++)
            calls += random_below(all_writes / 6);
        check_same(wanted, "broken");
    }
}

static void check_full_disk(const char *wanted, const char *options, int all_writes) {
    reports_no_space = true;
    CHECK(!convert("small", options) && strstr(error.message, "not enough space"));
    CHECK(!file_exists(scratch_path("small")));
    reports_no_space = false;

    fate = DISK_FULL, calls_left = all_writes - 20;
    CHECK(!convert("full", options) && error.status == WASTE_IO);
    CHECK(strstr(error.message, strerror(ENOSPC)) && strstr(error.message, "/full/"));
    CHECK(!file_exists(scratch_path("full/manifest.json")));
    fate = HONEST, writes = 0;
    CHECK(convert("full", options) && writes < all_writes / 2);
    check_same(wanted, "full");
}

static bool intrude_then_cancel(void *options, const waste_progress *progress) {
    CHECK(progress->done <= progress->total);
    CHECK(!convert("shared", options) && strstr(error.message, "another conversion"));
    return progress->done < progress->total * 3 / 4;
}

// Nor does it trust its journal once someone has tidied the temporary files away.
static void check_lock_and_tidying(const char *wanted, const char *options) {
    CHECK(!convert_watched("shared", options,
                           (waste_observer){intrude_then_cancel, (void *)options}));
    CHECK(error.status == WASTE_CANCELLED);
    remove(scratch_path("shared/codebooks.bin.tmp"));
    CHECK(remove(scratch_path("shared/trunk.bin")) == 0);
    CHECK(convert("shared", options));
    check_same(wanted, "shared");
}

int main(void) {
    CHECK(getenv("WASTE_TEST_MODELS"));
    char *path = path_join(getenv("WASTE_TEST_MODELS"), "kimi-linear");
    CHECK((source = waste_manifest_read(path, &error)));
    static const char *const recipes[] = {"{\"experts\": \"TCQ3\"}", "{\"experts\": \"VQ4P\"}"};
    for (size_t i = 0; i < COUNT_OF(recipes); i++) {
        const char *wanted = i ? "second" : "first";
        writes = 0;
        CHECK(convert(wanted, recipes[i]));
        int all_writes = writes;
        check_kills(wanted, recipes[i], all_writes);
        check_full_disk(wanted, recipes[i], all_writes);
        check_lock_and_tidying(wanted, recipes[i]);
    }
    waste_manifest_free(source);
    free(path);
    return 0;
}
#else
#include <stdio.h>

int main(void) {
    puts("skipped: stopping a conversion, which needs the dynamic linker of Linux");
    return 0;
}
#endif
