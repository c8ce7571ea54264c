// What the converter relies on when it writes, on every system.
#include "os/writing.h"
#include "scratch.h"

static waste_error error;

static void check_holds(const char *path, const char *bytes, size_t size) {
    buffer contents = {0};
    CHECK(file_read_all(path, 100, &contents, &error));
    CHECK(contents.size == size && memcmp(contents.data, bytes, size) == 0);
    buffer_free(&contents);
}

static void test_gaps_are_zeros_and_opening_keeps_contents(void) {
    os_output *output = output_open(scratch_write("kept", "ab", 2), &error);
    CHECK(output && output_write(output, 4, "cde", 3, &error) && output_sync(output, &error));
    check_holds(output_path(output), "ab\0\0cde", 7);
    CHECK(output_resize(output, 5, &error) && output_resize(output, 6, &error));
    check_holds(output_path(output), "ab\0\0c\0", 6);
    output_close(output);
}

static void test_a_lock_excludes_only_other_holders(void) {
    const char *path = scratch_write("locked", "ab", 2);
    os_output *first = output_open(path, &error), *second = output_open(path, &error);
    bool busy;
    CHECK(first && output_lock(first, &busy, &error) && !busy);
    CHECK(second && output_lock(second, &busy, &error) && busy);
    check_holds(path, "ab", 2);
    output_close(first);
    CHECK(output_lock(second, &busy, &error) && !busy && path_remove(path, &error));
    output_close(second);
    CHECK(!file_exists(path) && path_remove(path, &error));
}

static void test_renaming_replaces(void) {
    char *newer = strdup(scratch_write("newer", "new", 3));
    const char *older = scratch_write("older", "old", 3);
    CHECK(newer && path_rename(newer, older, &error));
    check_holds(older, "new", 3);
    CHECK(!path_rename(newer, older, &error) && strstr(error.message, "newer"));
    free(newer);
}

static void test_folders(void) {
    const char *path = scratch_path("папка");
    CHECK(folder_make(path, &error) && folder_make(path, &error) && folder_sync(path, &error));
    CHECK(folder_free_bytes(path) > 0 && folder_free_bytes(path) < INT64_MAX);
    buffer names = {0};
    CHECK(folder_list(path, &names, &error) && names.size == 0);
    CHECK(path_remove(path, &error) && !folder_list(path, &names, &error));
    buffer_free(&names);
}

int main(void) {
    test_gaps_are_zeros_and_opening_keeps_contents();
    test_a_lock_excludes_only_other_holders();
    test_renaming_replaces();
    test_folders();
    return 0;
}
