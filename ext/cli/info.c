// waste info: what the manifest tables say about a model.
#include "cli/commands.h"
#include "cli/core/model.h"

// A model with a vision tower keeps its language model's settings under `text_config`.
#define FACTS                                                                                      \
    "WITH m AS (SELECT *, ifnull(config -> 'text_config', config) AS c "                           \
    "           FROM waste_models WHERE name = ?1), "                                              \
    "facts(object) AS (SELECT json_object("                                                        \
    "  'name', name, 'path', path, 'kind', storage ->> 'kind', "                                   \
    "  'family', coalesce(config ->> 'model_type', c ->> 'model_type'), "                          \
    "  'layers', c ->> 'num_hidden_layers', 'width', c ->> 'hidden_size', "                        \
    "  'experts', coalesce(c ->> 'num_experts', c ->> 'n_routed_experts', "                        \
    "                      c ->> 'num_local_experts'), "                                           \
    "  'experts_per_token', coalesce(c ->> 'num_experts_per_token', c ->> 'num_experts_per_tok')," \
    "  'vocabulary', c ->> 'vocab_size', "                                                         \
    "  'longest_context', coalesce(c ->> 'max_position_embeddings', c ->> 'model_max_length'), "   \
    "  'tensors', (SELECT count(*) FROM waste_tensors WHERE model = ?1), "                         \
    "  'tensor_formats', (SELECT group_concat(DISTINCT format) FROM waste_tensors "                \
    "                     WHERE model = ?1), "                                                     \
    "  'banks', (SELECT nullif(count(*), 0) FROM waste_banks WHERE model = ?1), "                  \
    "  'bank_bytes', (SELECT sum(experts * stride) FROM waste_banks WHERE model = ?1), "           \
    "  'files', (SELECT count(*) FROM waste_files WHERE model = ?1), "                             \
    "  'file_bytes', (SELECT sum(bytes) FROM waste_files WHERE model = ?1)) FROM m) "

static const char AS_JSON[] =
    FACTS "SELECT json_set(object, '$.storage', json(storage), '$.config', json(config)) "
          "FROM facts, m";
static const char AS_LINES[] = FACTS "SELECT format('%-18s %s', replace(key, '_', ' '), "
                                     "iif(key GLOB '*_bytes', format_size(value), value)) "
                                     "FROM facts, json_each(object) WHERE value IS NOT NULL";

static bool info(invocation *in) {
    return model_open(in) && database_print(&in->db, setting_is_on(in, "json") ? AS_JSON : AS_LINES,
                                            VALUES(value_string(in->model)));
}

const command info_command = {
    .name = "info",
    .operands = "MODEL",
    .summary = "describe a model",
    .details =
        "Prints the model's family, shape and files. With --json, its whole configuration too.\n"
        "Reads no weights.",
    .flag_groups = FOR_MODEL | FOR_DATABASE | FOR_JSON,
    .run = info,
};
