#pragma once

#include "base/error.h"

// Makes the folders that lead to a path, where they are missing.
bool folders_make_above(const char *path, unsigned permissions, waste_error *error);
