// waste eval: the likeliest next tokens, through waste_eval.
#include <stdio.h>

#include "cli/commands.h"
#include "cli/core/input.h"
#include "cli/core/model.h"

static const char AS_JSON[] =
    "SELECT json_group_array(json_object('rank', rank, 'id', id, 'text', text, "
    "'logprob', logprob)) FROM (SELECT * FROM waste_eval";
static const char AS_LINES[] =
    "SELECT iif(rank = 1, 'rank      id  probability   logprob  text' || char(10), '') || "
    "format('%4d %7d %12.6f %9.4f  %s', rank, id, exp(logprob), logprob, json_quote(text)) "
    "FROM (SELECT * FROM waste_eval";

static bool print_tokens(invocation *in, const prompt *p) {
    char limit[32];
    snprintf(limit, sizeof limit, "LIMIT %d)", (int)setting_count(in, "top", 10));
    const char *select = setting_is_on(in, "json") ? AS_JSON : AS_LINES;
    return database_print_rows(&in->db, prompt_query(&in->db, select, p, in->options, limit));
}

static bool eval(invocation *in) {
    prompt p = {0};
    bool ok = prompt_read(in, &p) && model_open(in) && print_tokens(in, &p);
    prompt_free(&p);
    return ok;
}

const command eval_command = {
    .name = "eval",
    .operands = "MODEL [PROMPT]",
    .summary = "list the likeliest next tokens",
    .details = "Lists the tokens that the reply is likeliest to start with, or with --raw those\n"
               "likeliest to continue the text:\n\n"
               "  waste eval MODEL --raw 'The capital of Italy is'",
    .flag_groups =
        FOR_MODEL | FOR_DATABASE | FOR_EVAL | FOR_FORMAT | FOR_INPUT | FOR_IMAGES | FOR_JSON,
    .run = eval,
};
