// Everything that the extension adds to SQL. To add more, declare it here, list it in registry.c,
// describe it in docs/sql.md and test it.
#pragma once

#include "core/function.h"
#include "core/table.h"

extern const function_spec attach_function;
extern const function_spec chat_function;
extern const function_spec classify_function;
extern const function_spec config_function;
extern const function_spec convert_function;
extern const function_spec detach_function;
extern const function_spec detokenize_function;
extern const function_spec enrich_function;
extern const function_spec extract_function;
extern const function_spec generate_function;
extern const function_spec logits_function;
extern const function_spec perplexity_function;
extern const function_spec plan_function;
extern const function_spec save_hot_experts_function;
extern const function_spec score_function;
extern const function_spec tokenize_function;
extern const function_spec version_function;

extern const table_spec eval_table;
extern const table_spec map_table;
extern const table_spec progress_table;
extern const table_spec stats_table;
extern const table_spec stream_table;
extern const table_spec verify_table;

extern const sqlite3_module sessions_module;

// The SQL name of each in turn, then NULL.
const char *registry_name(size_t index);
