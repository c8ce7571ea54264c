// Tools as the TypeScript declarations that harmony shows to a model.
#pragma once

#include "text/span.h"

void typescript_declare_tools(buffer *out, const json_t *tools);
