// waste plan: the memory that a model needs, through waste_plan.
#include "cli/commands.h"
#include "cli/core/model.h"

static const char AS_LINES[] =
    "SELECT format('%-12s %10s', replace(replace(key, '_bytes', ''), '_', ' '), CASE "
    "WHEN key GLOB '*_bytes' THEN format_size(value) WHEN type = 'true' THEN 'yes' "
    "WHEN type = 'false' THEN 'no' ELSE value END) "
    "FROM json_each(waste_plan(?, json_remove(?, '$.name')))";

static bool plan(invocation *in) {
    const char *sql =
        setting_is_on(in, "json") ? "SELECT waste_plan(?, json_remove(?, '$.name'))" : AS_LINES;
    return model_open_database(in, false) &&
           database_print(&in->db, sql,
                          VALUES(value_string(in->operands[0]), value_json(in->model_options)));
}

const command plan_command = {
    .name = "plan",
    .operands = "MODEL",
    .summary = "show the memory that a model needs",
    .details = "Shows how the budget would be spent. The floor is the least budget that runs the\n"
               "model, and a smaller --context lowers it. Reads no weights.",
    .flag_groups = FOR_MODEL | FOR_DATABASE | FOR_JSON,
    .run = plan,
};
