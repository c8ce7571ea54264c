#pragma once

#include "cli/core/invocation.h"

// Returns after an interrupt.
bool serve(invocation *in);
