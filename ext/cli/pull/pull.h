#pragma once

#include "cli/core/invocation.h"

bool pull(invocation *in);
