#include "cli/core/library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static void *open_library(const char *name, int version) {
    char file[64];
    snprintf(file, sizeof file, "%s.%d.dylib", name, version);
    void *library = dlopen(file, RTLD_LAZY);
    snprintf(file, sizeof file, "%s.so.%d", name, version);
    return library ? library : dlopen(file, RTLD_LAZY);
}

bool library_load(const char *name, int version, const char *const *symbols, void *pointers,
                  waste_error *error) {
    void *library = open_library(name, version), *address = library;
    for (size_t i = 0; address && symbols[i]; i++) {
        address = dlsym(library, symbols[i]);
        memcpy((char *)pointers + i * sizeof address, &address, sizeof address);
    }
    return address || fail(error, WASTE_UNSUPPORTED, "install %s for this (%s)", name, dlerror());
}

bool library_was_missing(const char *packages, waste_error *error) {
    return fail(error, WASTE_UNSUPPORTED,
                "this command was left out of the build. It needs %s and pkg-config; `make setup` "
                "installs them",
                packages);
}
