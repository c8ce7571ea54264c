// What the sweep runs. Each script gives the same rows when it is run again after an error.
#pragma once

#include <stddef.h>

typedef struct {
    const char *name;
    const char *stored;  // makes the database that each trial starts from
    const char *warm;    // run on the trial's connection before anything is failed
    const char *script;
} scenario;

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

static const scenario SCENARIOS[] = {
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
};
