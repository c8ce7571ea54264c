// waste tokenize and waste detokenize.
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/core/input.h"
#include "cli/core/model.h"

static bool tokenize(invocation *in) {
    const char *sql = setting_is_on(in, "json")
                          ? "SELECT waste_tokenize(?, ?)"
                          : "SELECT replace(trim(waste_tokenize(?, ?), '[]'), ',', ' ')";
    prompt p = {0};
    bool ok = prompt_read(in, &p) && model_open(in) &&
              database_print(&in->db, sql, VALUES(value_text(&p.text), value_json(in->options)));
    prompt_free(&p);
    return ok;
}

// Rewrites ids in either form that `tokenize` prints as a JSON array.
static bool list_ids(const buffer *text, buffer *ids, waste_error *error) {
    static const char SEPARATORS[] = " \t\r\n,[]";
    buffer_append_text(ids, "[");
    for (const char *at = text->data; (at += strspn(at, SEPARATORS)) < text->data + text->size;) {
        size_t digits = strspn(at, "0123456789");
        if (!digits)
            return fail(error, WASTE_INVALID, "ids are whole numbers, and \"%.20s\" is not", at);
        buffer_format(ids, "%s%lld", ids->size > 1 ? "," : "", strtoll(at, NULL, 10));
        at += digits;
    }
    buffer_append_text(ids, "]");
    return !ids->failed || fail_memory(error);
}

static bool detokenize(invocation *in) {
    const char *sql = setting_is_on(in, "json") ? "SELECT json_quote(waste_detokenize(?, ?))"
                                                : "SELECT waste_detokenize(?, ?)";
    prompt p = {0};
    buffer ids = {0};
    bool ok = prompt_read(in, &p) && list_ids(&p.text, &ids, &in->error) && model_open(in) &&
              database_print(&in->db, sql, VALUES(value_text(&ids), value_json(in->options)));
    buffer_free(&ids);
    prompt_free(&p);
    return ok;
}

const command tokenize_command = {
    .name = "tokenize",
    .operands = "MODEL [TEXT]",
    .summary = "turn text into token ids",
    .details = "Prints the ids of the text's tokens, with no chat format. Reads no weights.",
    .flag_groups = FOR_MODEL | FOR_DATABASE | FOR_TOKENIZE | FOR_INPUT | FOR_JSON,
    .run = tokenize,
};

const command detokenize_command = {
    .name = "detokenize",
    .operands = "MODEL [IDS]",
    .summary = "turn token ids into text",
    .details = "Prints the text of ids such as '1 2 3' or '[1, 2, 3]'. Reads no weights.",
    .flag_groups = FOR_MODEL | FOR_DATABASE | FOR_INPUT | FOR_JSON,
    .run = detokenize,
};
