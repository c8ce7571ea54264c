#include "scenarios.h"

#include <glob.h>
#include <string.h>

#define ATTACH(model)                                                                              \
    "SELECT waste_attach(tiny('" model                                                             \
    "'), json_object('context', 256, 'direct_io', json('false')));"
#define THREADS(count) "SELECT waste_config(json_object('threads', " #count "));"
#define LOAD "SELECT waste_generate('a', json_object('max_tokens', 1));"
#define ROWS "CREATE TABLE t(a); INSERT INTO t VALUES ('one'), ('two'), (NULL), ('one');"
#define TURN(text) "waste_chat('s', '" text "', json_object('max_tokens', 2))"
#define PNG                                                                                        \
    "x'89504e470d0a1a0a0000000d49484452000000020000000108020000007b40e8dd0000000f49444154789c63f8" \
    "2fc0c0d0f01f000850028f6a713f450000000049454e44ae426082'"
#define CONVERT(experts)                                                                           \
    "SELECT 1 WHERE iif(is_converted(), 0, waste_convert(tiny('smallest'), target(), "             \
    "json_object('experts', '" experts "', 'threads', 2)) IS NULL);"                               \
    "SELECT target_digest()"

const scenario SCENARIOS[] = {
    {"attach a checkpoint", "", "",
     ATTACH("smallest") "SELECT count(*), sum(offset) FROM waste_tensors;"
                        "SELECT sum(bytes) FROM waste_files"},
    {"attach a container", "", "",
     ATTACH("kimi-linear.waste") "SELECT count(*) FROM waste_banks;"
                                 "SELECT sum(bytes) FROM waste_files"},
    {"generate from cold", ATTACH("smallest") THREADS(3), "",
     "SELECT waste_generate('Hello', json_object('max_tokens', 3))"},
    {"generate from a container", ATTACH("kimi-linear.waste"), "SELECT waste_tokenize('a')",
     "SELECT waste_perplexity('ab')"},
    {"tokenize", ATTACH("llama"), "", "SELECT waste_detokenize(waste_tokenize('Héllo, wörld'))"},
    {"constrain", ATTACH("smallest"), LOAD,
     "SELECT waste_classify('a', '[\"qz\", \"qx\", 1.5]'), waste_extract('a', '{\"type\": "
     "\"object\", \"required\": [\"n\", \"s\"], \"properties\": {\"n\": {\"enum\": [1, null]}, "
     "\"s\": {\"type\": \"string\", \"pattern\": \"^[ab]{2}$\"}}}')"},
    {"sample and stream", ATTACH("smallest"), LOAD,
     "SELECT group_concat(text, '') FROM waste_stream('a', json_object('max_tokens', 3, "
     "'temperature', 1, 'top_p', 0.9, 'stop', 'zzz')); SELECT * FROM waste_eval('a') LIMIT 2"},
    {"see", ATTACH("k3.waste"), "SELECT waste_tokenize('a'), length(waste_logits('[1]'))",
     "SELECT logprob FROM waste_eval('a', json_object('raw', json('true')), " PNG ") LIMIT 1"},
    {"map", ATTACH("smallest") ROWS, LOAD,
     "SELECT key, text, error "
     "FROM waste_map('SELECT rowid, a FROM t', json_object('max_tokens', 2))"},
    {"enrich", ATTACH("smallest") ROWS, LOAD,
     "SELECT waste_enrich('j', 'SELECT rowid, a FROM t', json_object('max_tokens', 2)) NOTNULL;"
     "SELECT key, text, error FROM waste_results ORDER BY key"},
    {"enrich through a delegate", ATTACH("smallest") ROWS, "",
     "SELECT delegate('receive') IS 'forgotten';"
     "SELECT waste_enrich('j', 'SELECT rowid, a FROM t', NULL, 'delegate') NOTNULL;"
     "SELECT key, text, error FROM waste_results ORDER BY key"},
    {"chat", ATTACH("smallest") "SELECT " TURN("One"), LOAD,
     "SELECT 1 WHERE iif((SELECT turns FROM waste_sessions) = 1, " TURN(
         "Two") " IS NULL, 0);"
                "SELECT position, role, content FROM waste_messages"},
    {"fork a session", ATTACH("smallest") "SELECT " TURN("One"), "",
     "INSERT OR IGNORE INTO waste_sessions(name, parent) VALUES ('fork', 's');"
     "SELECT name, turns, tokens, state_bytes FROM waste_sessions"},
    {"plan and detach", ATTACH("smallest"), LOAD,
     "SELECT waste_plan(tiny('smallest')) ->> 'floor_bytes';"
     "SELECT 1 FROM waste_models WHERE waste_save_hot_experts() + length(waste_detach(name)) < 0;"
     "SELECT count(*) FROM waste_tensors"},
    {"verify", "", "", "SELECT count(*), max(problem) FROM waste_verify(tiny('smallest'))"},
    {"convert to a trellis", "", "", CONVERT("TCQ2")},
    {"convert to codebooks", "", "", CONVERT("VQ2R")},
    {0},
};

// ---- Their SQL functions, which make no call that can be failed ----

static const char *target;

static glob_t list_target(const char *pattern) {
    char path[2048];
    glob_t found = {0};
    snprintf(path, sizeof path, "%s/%s", target, pattern);
    glob(path, 0, NULL, &found);
    return found;
}

static bool target_has(const char *name) {
    glob_t found = list_target(name);
    bool has = found.gl_pathc > 0;
    globfree(&found);
    return has;
}

static void give_target(sqlite3_context *context, int count, sqlite3_value **values) {
    (void)count, (void)values;
    sqlite3_result_text(context, target, -1, SQLITE_STATIC);
}

static void give_is_converted(sqlite3_context *context, int count, sqlite3_value **values) {
    (void)count, (void)values;
    sqlite3_result_int(context, target_has("manifest.json") && !target_has("*.journal"));
}

static void give_target_digest(sqlite3_context *context, int count, sqlite3_value **values) {
    (void)count, (void)values;
    static contents file;
    uint64_t digest = 0;
    glob_t found = list_target("*");
    for (size_t i = 0; i < found.gl_pathc; i++) {
        read_contents(found.gl_pathv[i], &file);
        digest = hash_bytes(digest, found.gl_pathv[i], strlen(found.gl_pathv[i]));
        digest = hash_bytes(digest, file.bytes, file.size);
    }
    globfree(&found);
    sqlite3_result_int64(context, (int64_t)digest);
}

// Holds one input at a time.
static void delegate(sqlite3_context *context, int count, sqlite3_value **values) {
    (void)count;
    static int held;
    const char *verb = (const char *)sqlite3_value_text(values[0]);
    if (!verb) {
        sqlite3_result_error_nomem(context);
    } else if (strcmp(verb, "ready") == 0) {
        sqlite3_result_int(context, !held);
    } else if (strcmp(verb, "send") == 0) {
        held = sqlite3_value_int(values[1]);
    } else if (strcmp(verb, "receive") == 0) {
        if (held) sqlite3_result_int(context, held);
        held = 0;
    } else if (sqlite3_value_int(values[1]) == 0) {
        sqlite3_result_text(context, "answered", -1, SQLITE_STATIC);
    }
}

void scenarios_equip(sqlite3 *db, const char *folder) {
    target = folder;
    host_define(db, "target", give_target);
    host_define(db, "is_converted", give_is_converted);
    host_define(db, "target_digest", give_target_digest);
    host_define(db, "delegate", delegate);
}
