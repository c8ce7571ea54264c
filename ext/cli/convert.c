// waste convert: a Hugging Face folder to a container, through waste_convert.
#include "cli/commands.h"
#include "cli/core/model.h"
#include "cli/core/terminal.h"
#include "cli/core/watch.h"

static const char AS_LINE[] = "WITH summary(s) AS MATERIALIZED (SELECT waste_convert(?, ?, ?)) "
                              "SELECT format('%s: %s from %s, %.2f bits per weight', ?2, "
                              "format_size(s ->> 'bytes'), format_size(s ->> 'source_bytes'), "
                              "8.0 * (s ->> 'bytes') / (s ->> 'weights')) FROM summary";

static bool convert(invocation *in) {
    if (!model_open_database(in, false)) return false;
    watch w = watch_of_process();
    watch_start(&in->db, &w);
    bool ok = database_print(&in->db,
                             setting_is_on(in, "json") ? "SELECT waste_convert(?, ?, ?)" : AS_LINE,
                             VALUES(value_string(in->operands[0]), value_string(in->operands[1]),
                                    value_json(in->options)));
    watch_stop(&in->db, &w);
    return ok;
}

const command convert_command = {
    .name = "convert",
    .operands = "SOURCE TARGET",
    .summary = "quantize a model into a container",
    .details =
        "Writes the Hugging Face folder SOURCE as a container, which is smaller and faster.\n"
        "If it is stopped, the same command carries on.\n\n"
        "  waste convert Kimi-Linear-48B-A3B-Instruct kimi.waste",
    .flag_groups = FOR_CONVERT | FOR_JSON | FOR_QUIET,
    .run = convert,
    .resumes = true,
};
