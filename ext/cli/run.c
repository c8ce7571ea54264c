// waste run: one reply, through waste_stream.
#include <stdio.h>

#include "cli/commands.h"
#include "cli/core/model.h"
#include "cli/core/reply.h"

// Only the last row has a `finish`, so max() picks its values.
static const char WHOLE_REPLY[] =
    "SELECT json_object('text', group_concat(iif(channel = 'text', text, NULL), ''), "
    "'reasoning', max(reasoning), 'tool_calls', json(max(tool_calls)), "
    "'probability', max(probability), 'finish', max(finish), 'prompt_tokens', max(prompt_tokens), "
    "'cached_tokens', max(cached_tokens), 'output_tokens', max(output_tokens)) FROM waste_stream";

static bool reply(invocation *in, const prompt *p) {
    if (!setting_is_on(in, "json")) return reply_stream(in, p, in->options);
    return database_print_rows(&in->db, prompt_query(&in->db, WHOLE_REPLY, p, in->options, ""));
}

static bool run(invocation *in) {
    prompt p = {0};
    bool ok = prompt_read(in, &p) && model_open(in) && reply(in, &p) && model_learn(in);
    prompt_free(&p);
    return ok;
}

const command run_command = {
    .name = "run",
    .operands = "MODEL [PROMPT]",
    .summary = "answer a prompt",
    .details = "Streams the reply to stdout, and reasoning and statistics to stderr. MODEL is a "
               "container\n"
               "or a Hugging Face folder. The prompt is the argument, a file, both, or stdin:\n\n"
               "  waste run MODEL 'Why is the sky blue?'\n"
               "  git diff | waste run MODEL 'Describe this change.' --file -",
    .flag_groups = FOR_MODEL | FOR_DATABASE | FOR_SAMPLING | FOR_REPLY | FOR_FORMAT | FOR_INPUT |
                   FOR_IMAGES | FOR_LEARNING | FOR_JSON | FOR_QUIET,
    .run = run,
};
