// The parts of writing.h that are the same on every system.
#include "os/writing.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "os/system.h"

os_output *output_open(const char *path, waste_error *error) {
    size_t path_size = strlen(path) + 1;
    os_output *output = malloc(sizeof *output + path_size);
    if (!output) return (void)fail_memory(error), NULL;
    memcpy(output->path, path, path_size);
    if (system_create(output)) return output;
    error_from_system(error, "create", path);
    free(output);
    return NULL;
}

void output_close(os_output *output) {
    if (output) system_close_output(output);
    free(output);
}

const char *output_path(const os_output *output) {
    return output->path;
}

bool output_write(os_output *output, int64_t offset, const void *bytes, size_t size,
                  waste_error *error) {
    for (size_t done = 0, written; done < size; done += written) {
        written = system_write(output, offset + (int64_t)done, (const char *)bytes + done,
                               MIN(size - done, GIB));
        if (!written) return fail_system(error, "write", output->path);
    }
    return true;
}
