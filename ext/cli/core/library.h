// Libraries that are loaded on first use. Linking libcurl and the others would more than double the
// time of a quick command, and stop every command on a machine that lacks one.
//
// Each has a macro that lists its functions, and a struct of pointers named after them.
#pragma once

#include "base/error.h"

#define LIBRARY_POINTER(name) __typeof__(name) *(name);
#define LIBRARY_SYMBOL(name) #name,
#define LIBRARY_LOAD(name, version, FUNCTIONS, pointers, error)                                    \
    library_load(name, version, (const char *const[]){FUNCTIONS(LIBRARY_SYMBOL) NULL}, pointers,   \
                 error)

bool library_load(const char *name, int version, const char *const *symbols, void *pointers,
                  waste_error *error);
// For a command that was left out of the build.
bool library_was_missing(const char *packages, waste_error *error);
