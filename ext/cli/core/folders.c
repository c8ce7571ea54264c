#include "cli/core/folders.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "os/file.h"

bool folders_make_above(const char *path, unsigned permissions, waste_error *error) {
    char *folder = strdup(path);
    if (!folder) return fail_memory(error);
    bool ok = true;
    for (char *slash = folder; ok && *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        ok = file_exists(folder) || mkdir(folder, permissions) == 0 ||
             fail_system(error, "create", folder);
        *slash = '/';
    }
    free(folder);
    return ok;
}
