// The `waste` command: a client of the SQL functions, with a file for each of its commands.
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "cli/commands.h"
#include "cli/core/flags.h"
#include "cli/core/interrupt.h"
#include "cli/core/terminal.h"
#include "os/file.h"

enum { EXIT_DONE, EXIT_FAILED, EXIT_MISUSED };

static const command *const COMMANDS[] = {
    &run_command,     &chat_command,     &enrich_command,     &serve_command, &pull_command,
    &convert_command, &verify_command,   &info_command,       &plan_command,  &bench_command,
    &eval_command,    &tokenize_command, &detokenize_command,
};

static void print_overview(FILE *stream) {
    fputs("waste runs language models that are larger than memory, from SQLite or from here.\n\n"
          "usage: waste COMMAND [arguments] [flags]\n\n",
          stream);
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++)
        fprintf(stream, "  %-12s%s\n", COMMANDS[i]->name, COMMANDS[i]->summary);
    fputs("  version     print the version\n\n"
          "`waste COMMAND --help` lists its flags. To start:\n\n"
          "  waste pull HuggingFaceTB/SmolLM2-135M-Instruct\n"
          "  waste run SmolLM2-135M-Instruct 'What is the capital of Italy?'\n",
          stream);
}

static bool is_either(const char *word, const char *name) {
    return strcmp(word + (strncmp(word, "--", 2) == 0 ? 2 : 0), name) == 0;
}

static bool dispatch(invocation *in, int argc, char **argv) {
    if (is_either(argv[0], "version")) return puts("waste " WASTE_VERSION), true;
    bool wants_help = is_either(argv[0], "help") || strcmp(argv[0], "-h") == 0;
    if (wants_help && argc == 1) return print_overview(stdout), true;

    const char *name = argv[wants_help];
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++)
        if (strcmp(COMMANDS[i]->name, name) == 0) in->command = COMMANDS[i];
    if (!in->command)
        return fail(&in->error, WASTE_INVALID, "there is no command \"%.60s\"; see `waste --help`",
                    name);
    if (!wants_help && !flags_parse(in, argc, argv)) return false;
    if (wants_help || setting_is_on(in, "help")) return flags_print_help(in->command), true;
    if (setting_is_on(in, "quiet")) terminal_be_quiet();
    return in->command->run(in) &&
           ((fflush(stdout) == 0 && !ferror(stdout)) || fail_system(&in->error, "write", "stdout"));
}

int main(int argc, char **argv) {
    if (argc < 2) return print_overview(stderr), EXIT_MISUSED;
    sqlite3_config(SQLITE_CONFIG_URI, 0);
    sqlite3_auto_extension((void (*)(void))sqlite3_waste_init);

    invocation in = {
        .model_options = json_object(), .options = json_object(), .settings = json_object()};
    bool ok = dispatch(&in, argc - 1, argv + 1);
    int interrupt = ok ? 0 : interrupt_seen();
    if (interrupt)
        error_set(&in.error, WASTE_CANCELLED, "interrupted%s",
                  in.command->resumes ? "; the same command carries on from here" : "");
    if (!ok) terminal_report(&in.error);
    interrupt_release();
    database_close(&in.db);
    json_decref(in.model_options);
    json_decref(in.options);
    json_decref(in.settings);
    // A shell stops its script only if the command dies of the signal.
    if (interrupt) raise(interrupt);
    if (ok) return EXIT_DONE;
    return in.error.status == WASTE_INVALID ? EXIT_MISUSED : EXIT_FAILED;
}
