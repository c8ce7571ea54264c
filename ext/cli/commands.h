#pragma once

#include "cli/core/invocation.h"

extern const command run_command, chat_command, enrich_command, serve_command, pull_command,
    convert_command, verify_command, info_command, plan_command, bench_command, eval_command,
    tokenize_command, detokenize_command;
