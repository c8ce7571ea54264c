// Reads give the file's bytes, or an error that names it, whatever the system call does.
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "base/numbers.h"
#include "os/memory.h"
#include "scratch.h"
#include "store/files.h"

enum { FILE_BYTES = (3 << 20) + 123 };

enum { HONEST, REFUSE_DIRECT, SHORT_BY_PAGES, SHORT_AND_INTERRUPTED, BROKEN };

static atomic_int behaviour;
static uint8_t contents[FILE_BYTES];
static waste_error error;

#ifdef __linux__
#include <dlfcn.h>

enum { LAST_SURVIVABLE = SHORT_AND_INTERRUPTED };

// Stands in front of the C library's.
ssize_t pread(int descriptor, void *destination, size_t size, off_t offset) {
    ssize_t (*real)(int, void *, size_t, off_t) = dlsym(RTLD_NEXT, "pread");
    static atomic_uint calls;
    uint64_t luck = hash_word(1, calls++);
    errno = 0;
    if (behaviour == BROKEN) errno = EIO;
    if (behaviour == REFUSE_DIRECT && fcntl(descriptor, F_GETFL) & O_DIRECT) errno = EINVAL;
    if (behaviour == SHORT_AND_INTERRUPTED && luck >> 63) errno = EINTR;
    if (errno) return -1;
    ssize_t got = real(descriptor, destination, size, offset);
    if (behaviour == SHORT_BY_PAGES) return MIN(got, 9 * FILE_ALIGNMENT + 7);
    return behaviour == SHORT_AND_INTERRUPTED && got > 0 ? 1 + (ssize_t)luck % got : got;
}
#else
enum { LAST_SURVIVABLE = HONEST };
#endif

static model_files *open_weights(bool direct) {
    file_status status;
    CHECK(path_stat(scratch_path("weights"), &status, &error));
    waste_file file = {"weights", status.bytes, status.modified};
    waste_manifest manifest = {.path = scratch_folder, .files = &file, .file_count = 1};
    model_files *files = files_open(&manifest, direct, &error);
    CHECK(files);
    return files;
}

static void check_random_ranges(const model_files *files) {
    static uint8_t copy[FILE_BYTES + 1];
    for (int i = 0; i < 40; i++) {
        int size = i == 0 ? FILE_BYTES : random_below(2 << random_below(21));
        int offset = i % 4 ? random_below(FILE_BYTES - size + 1) : FILE_BYTES - size;
        memset(copy, 0xA5, (size_t)size + 1);
        CHECK(files_read(files, (file_place){0, offset}, (size_t)size, copy, &error));
        CHECK(memcmp(copy, contents + offset, (size_t)size) == 0 && copy[size] == 0xA5);
    }
}

static void test_reads_survive_every_behaviour(void) {
    for (int direct = 0; direct < 2; direct++) {
        for (behaviour = HONEST; behaviour <= LAST_SURVIVABLE; behaviour++) {
            model_files *files = open_weights(direct);
            bool granted = files_are_direct(files);
            CHECK(direct || !granted);
            check_random_ranges(files);
            if (behaviour == REFUSE_DIRECT) CHECK(!files_are_direct(files));
            if (behaviour == HONEST || behaviour == SHORT_BY_PAGES)
                CHECK(files_are_direct(files) == granted);
            files_close(files);
        }
    }
}

static uint64_t digest_of_logits(const char *name) {
    const int32_t ids[] = {5, 77, 301};
    char *path = path_join(getenv("WASTE_TEST_MODELS"), name);
    waste_manifest *manifest = waste_manifest_read(path, &error);
    waste_model *model = manifest ? waste_model_open(manifest, NULL, &error) : NULL;
    waste_task *task = model ? waste_task_new(model, WASTE_LOGITS, NULL, &error) : NULL;
    CHECK(task);
    waste_request *request =
        waste_request_new(task, &(waste_input){.ids = ids, .id_count = COUNT_OF(ids)}, &error);
    CHECK(request);
    waste_submit(&request, 1);
    const waste_result *result = waste_wait(request, -1);
    CHECK(result->logit_count > 0 && waste_model_stats(model).expert_misses > 0);
    CHECK(behaviour != REFUSE_DIRECT || !waste_model_stats(model).direct_io);
    uint64_t digest = hash_bytes(0, result->logits, result->logit_count * sizeof(float));
    waste_request_free(request);
    waste_task_free(task);
    waste_model_close(model);
    waste_manifest_free(manifest);
    free(path);
    return digest;
}

static void test_logits_survive_every_behaviour(const char *name) {
    behaviour = HONEST;
    uint64_t expected = digest_of_logits(name);
    for (behaviour = REFUSE_DIRECT; behaviour <= LAST_SURVIVABLE; behaviour++)
        CHECK(digest_of_logits(name) == expected);
}

static void test_failures_name_the_file(void) {
    model_files *files = open_weights(true);
    uint8_t two[2];
#ifdef __linux__
    behaviour = BROKEN;
    CHECK(!files_read(files, (file_place){0, 0}, 2, two, &error) && error.status == WASTE_IO);
    CHECK(strstr(error.message, "weights"));
#endif
    behaviour = HONEST;
    CHECK(!files_read(files, (file_place){0, FILE_BYTES - 1}, 2, two, &error));
    CHECK(error.status == WASTE_DAMAGED && strstr(error.message, "weights is truncated"));
    CHECK(files_check(files, &error));
    CHECK(truncate(scratch_path("weights"), 10) == 0);
    CHECK(!files_check(files, &error) && strstr(error.message, "weights has changed"));
    files_close(files);
}

static void test_only_regular_files_open(void) {
#ifdef _WIN32
    const char *paths[] = {"NUL", scratch_folder};
#else
    const char *paths[] = {scratch_path("pipe"), scratch_folder};
    CHECK(mkfifo(paths[0], 0600) == 0);
#endif
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        CHECK(!file_open(paths[i], true, &error));
        CHECK(strstr(error.message, "not a regular file"));
    }
}

static void test_offsets_past_32_bits(void) {
    const int64_t far = 4 * GIB + FILE_ALIGNMENT;
    FILE *sparse = fopen(scratch_path("sparse"), "wb");
    CHECK(sparse && fseeko(sparse, far, SEEK_SET) == 0 && fputc('x', sparse) && !fclose(sparse));
    os_file *file = file_open(scratch_path("sparse"), true, &error);
    file_status status;
    CHECK(file && file_stat(file, &status, &error) && status.bytes == far + 1);
    CHECK(llabs(status.modified / 1000000000 - time(NULL)) < 24 * 3600);
    static _Alignas(FILE_ALIGNMENT) char page[FILE_ALIGNMENT];
    CHECK(file_read(file, far, 1, sizeof page, page, &error) && page[0] == 'x');
    file_close(file);
}

static void test_whole_files_have_a_limit(void) {
    buffer text = {0};
    CHECK(!file_read_all(scratch_write("five", "12345", 5), 4, &text, &error) && text.size == 0);
    CHECK(file_read_all(scratch_path("five"), 5, &text, &error));
    CHECK(file_read_all(scratch_write("empty", "", 0), 0, &text, &error));
    CHECK(strcmp(text.data, "12345") == 0);
    buffer_free(&text);
}

static void test_maps_are_aligned_and_release_only_whole_pages(void) {
    size_t bytes = 2 * HUGE_PAGE + 5;
    uint8_t *block = memory_map(bytes);
    CHECK(block && (uintptr_t)block % FILE_ALIGNMENT == 0 && block[bytes - 1] == 0);
#ifdef __linux__
    CHECK((uintptr_t)block % HUGE_PAGE == 0);
#endif
    memset(block, 7, bytes);
    memory_release(block + 1, bytes - 2);
    CHECK(block[0] == 7 && block[bytes - 1] == 7);
    memory_unmap(block, bytes);
    CHECK(!memory_map(SIZE_MAX));
}

int main(void) {
    for (size_t i = 0; i < FILE_BYTES; i++) contents[i] = (uint8_t)random_word();
    scratch_write("weights", contents, FILE_BYTES);
    test_reads_survive_every_behaviour();
    CHECK(getenv("WASTE_TEST_MODELS"));
    test_logits_survive_every_behaviour("k3");
    test_logits_survive_every_behaviour("k3.waste");
    test_failures_name_the_file();
    test_only_regular_files_open();
    test_offsets_past_32_bits();
    test_whole_files_have_a_limit();
    test_maps_are_aligned_and_release_only_whole_pages();
    return 0;
}
