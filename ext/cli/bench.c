// waste bench: tokens per second for a long prompt, one reply, and a batch of replies.
#include <stdio.h>

#include "base/hash.h"
#include "base/numbers.h"
#include "cli/commands.h"
#include "cli/core/meter.h"
#include "cli/core/model.h"
#include "cli/core/terminal.h"

enum { SHORT_PROMPT = 8, MOST_WORDS = 1 << 22 };

typedef struct {
    const char *name;
    int64_t rows, prompt_tokens, output_tokens;
} work;

// Words in an order that differs for each row, so that no prompt starts as another did.
static bool add_prompt(invocation *in, int64_t tokens, uint64_t *state) {
    static const char WORDS[][4] = {"the", "and", "for", "not", "you", "all", "can", "her",
                                    "was", "one", "our", "out", "day", "get", "has", "him",
                                    "how", "man", "new", "now", "old", "see", "two", "way",
                                    "who", "did", "its", "let", "put", "say", "she", "use"};
    buffer text = {0};
    for (int64_t i = 0; i < tokens; i++) {
        *state = hash_word(*state, 1);
        buffer_format(&text, " %s", WORDS[(*state >> 32) % COUNT_OF(WORDS)]);
    }
    if (text.failed) (void)fail_memory(&in->error);
    database_run(&in->db,
                 "INSERT INTO temp.prompts SELECT waste_detokenize(json_group_array(value), ?3) "
                 "FROM json_each(waste_tokenize(?1, ?3)) WHERE key < ?2",
                 VALUES(value_text(&text), value_integer(tokens), value_json(in->options)));
    buffer_free(&text);
    return database_ok(&in->db);
}

static bool measure(invocation *in, work w, uint64_t *state, meter *growth) {
    database *db = &in->db;
    database_run(db, "DELETE FROM temp.prompts", NO_VALUES);
    for (int64_t row = 0; row < w.rows; row++)
        if (!add_prompt(in, w.prompt_tokens, state)) return false;
    meter start = meter_read(in);
    sqlite3_stmt *faults = database_query(
        db,
        "SELECT error FROM waste_map('SELECT rowid, text FROM temp.prompts', json_set(?, "
        "'$.raw', 1, '$.temperature', 1, '$.max_tokens', ?, '$.batch', ?)) WHERE error IS NOT NULL",
        VALUES(value_json(in->options), value_integer(w.output_tokens), value_integer(w.rows)));
    if (database_step(db, faults))
        error_set(&in->error, WASTE_BAD_INPUT, "%s", column_string(faults, 0));
    sqlite3_finalize(faults);
    *growth = meter_since(in, start);
    return database_ok(db);
}

static void report(invocation *in, work w, meter growth, json_t *figures) {
    double tokens =
        w.output_tokens > 1 ? growth.output_tokens : growth.prompt_tokens - growth.cached_tokens;
    double rate = tokens / growth.seconds;
    json_object_set_new(figures, w.name,
                        json_pack("{sIsfsfsIsIsI}", "tokens", (json_int_t)tokens, "seconds",
                                  growth.seconds, "tokens_per_second", rate, "expert_hits",
                                  (json_int_t)growth.expert_hits, "expert_misses",
                                  (json_int_t)growth.expert_misses, "bytes_read",
                                  (json_int_t)growth.bytes_read));
    if (setting_is_on(in, "json")) return;
    buffer experts = {0};
    meter_describe_experts(growth, "; ", &experts);
    printf("%-8s %9.2f tokens/s  (%.0f in %s%s)\n", w.name, rate, tokens,
           time_label(growth.seconds).text, experts.size ? experts.data : "");
    fflush(stdout);
    buffer_free(&experts);
}

static bool bench(invocation *in) {
    int64_t length = setting_count(in, "prompt-tokens", 512), rows = setting_count(in, "batch", 16);
    int64_t output = setting_count(in, "max-tokens", 64);
    if (length < 1 || length > MOST_WORDS || rows < 1 || rows > MOST_WORDS || output < 2)
        return fail(&in->error, WASTE_INVALID,
                    "--prompt-tokens and --batch are from 1 to %d, and --max-tokens from 2",
                    MOST_WORDS);
    const work WORK[] = {{"prefill", 1, length, 1},
                         {"decode", 1, SHORT_PROMPT, output},
                         {"batch", rows, SHORT_PROMPT, output}};
    if (!model_open(in) || !database_run(&in->db, "CREATE TEMP TABLE prompts(text)", NO_VALUES))
        return false;
    json_t *figures = json_object();
    uint64_t state = 0;
    meter growth;
    for (size_t i = 0; i < COUNT_OF(WORK) && measure(in, WORK[i], &state, &growth); i++)
        report(in, WORK[i], growth, figures);
    const char *sql =
        setting_is_on(in, "json")
            ? "SELECT json_set(?2, '$.kernels', kernels, '$.threads', waste_config() ->> "
              "'threads', "
              "'$.load_seconds', load_seconds, '$.memory_bytes', memory_bytes) "
              "FROM waste_stats WHERE model = ?1"
            : "SELECT format('%s kernels, %d threads, %s of memory, loaded in %.1f s', kernels, "
              "waste_config() ->> 'threads', format_size(memory_bytes), load_seconds), ?2 "
              "FROM waste_stats WHERE model = ?1";
    database_print(&in->db, sql, VALUES(value_string(in->model), value_json(figures)));
    json_decref(figures);
    return database_ok(&in->db) && model_learn(in);
}

const command bench_command = {
    .name = "bench",
    .operands = "MODEL",
    .summary = "measure a model's speed on this machine",
    .details = "Measures tokens per second for reading a long prompt (prefill), writing one reply\n"
               "(decode) and writing many together (batch). Loading is timed apart.",
    .flag_groups = FOR_MODEL | FOR_DATABASE | FOR_BENCH | FOR_LEARNING | FOR_JSON,
    .run = bench,
};
