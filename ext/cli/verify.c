// waste verify: finds damaged records and tensors, through waste_verify.
#include "cli/commands.h"
#include "cli/core/model.h"
#include "cli/core/terminal.h"
#include "cli/core/watch.h"

static const char AS_JSON[] =
    "SELECT json_group_array(json_object('name', name, 'layer', layer, 'expert', expert, "
    "'problem', problem, 'weight_error', weight_error, 'weights', weights)) FROM temp.findings";
static const char AS_LINES[] = "SELECT iif(problem IS NULL, format('%8.4f  %s', weight_error, "
                               "name), ifnull(name || ': ', '') || problem) "
                               "FROM temp.findings ORDER BY problem IS NOT NULL, rowid";

static bool verify(invocation *in) {
    database *db = &in->db;
    const char *model = in->operands[0], *source = in->operands[1];
    if (!model_open_database(in, false)) return false;
    watch w = watch_of_process();
    watch_start(db, &w);
    database_run(db,
                 source ? "CREATE TEMP TABLE findings AS SELECT * FROM waste_verify(?, ?)"
                        : "CREATE TEMP TABLE findings AS SELECT * FROM waste_verify(?)",
                 (values){(value[]){value_string(model), value_string(source)}, source ? 2 : 1});
    watch_stop(db, &w);
    database_print(db, setting_is_on(in, "json") ? AS_JSON : AS_LINES, NO_VALUES);
    long long problems =
        database_integer(db, "SELECT count(problem) FROM temp.findings", NO_VALUES);
    if (problems)
        return fail(&in->error, WASTE_DAMAGED, "%s is damaged in %lld place%s", model, problems,
                    problems == 1 ? "" : "s");
    if (database_ok(db)) note("found no damage in %s", model);
    return database_ok(db);
}

const command verify_command = {
    .name = "verify",
    .operands = "MODEL [SOURCE]",
    .summary = "check a model's files for damage",
    .details = "Reads every weight, lists what is damaged, and fails if anything is. Given the\n"
               "SOURCE that a container was made from, also lists each tensor's relative error.",
    .flag_groups = FOR_DATABASE | FOR_JSON | FOR_QUIET,
    .run = verify,
};
