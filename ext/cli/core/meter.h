// The clock and waste_stats at one moment, or their growth between two.
#pragma once

#include "cli/core/invocation.h"

typedef struct {
    double seconds;  // apart from those spent loading
    double load_seconds;
    double prompt_tokens, cached_tokens, output_tokens;
    double expert_hits, expert_misses, bytes_read;
} meter;

meter meter_read(invocation *in);
meter meter_since(invocation *in, meter start);
// Appends how the expert cache did, after `separator`, if the model has experts.
void meter_describe_experts(meter growth, const char *separator, buffer *line);
