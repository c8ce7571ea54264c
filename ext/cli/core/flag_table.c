#include "cli/core/flag_table.h"

#include "base/numbers.h"

#define ROW(name_, placeholder_, kind_, target_, groups_, ...)                                     \
    {                                                                                              \
        .name = (name_), .placeholder = (placeholder_), .kind = FLAG_##kind_, .target = (target_), \
        .groups = (groups_), .help = __VA_ARGS__                                                   \
    }
#define MODEL(name, placeholder, kind, ...)                                                        \
    ROW(name, placeholder, kind, TO_MODEL, FOR_MODEL, __VA_ARGS__)
#define CALL(groups, name, placeholder, kind, ...)                                                 \
    ROW(name, placeholder, kind, TO_CALL, groups, __VA_ARGS__)
#define OWN(groups, name, placeholder, kind, ...)                                                  \
    ROW(name, placeholder, kind, TO_COMMAND, groups, __VA_ARGS__)

// In the order of the help.
const flag FLAGS[] = {
    OWN(FOR_CHAT, "session", "NAME", TEXT, "start or continue the session of this name"),
    OWN(FOR_CHAT, "system", "TEXT", TEXT, "the system prompt, which the session keeps"),
    OWN(FOR_EVAL, "top", "N", COUNT, "how many tokens to list (10)", .alias = "top-k",
        .letter = 'n'),
    CALL(FOR_TOKENIZE, "markup", NULL, ON, "read the text of a control token as that token"),
    OWN(FOR_BENCH, "prompt-tokens", "N", COUNT, "the length of the long prompt (512)"),
    OWN(FOR_BENCH, "max-tokens", "N", COUNT, "the length of each reply (64)", .letter = 'n'),
    OWN(FOR_BENCH, "batch", "N", COUNT, "how many replies to make together (16)"),
    CALL(FOR_CONVERT, "experts", "FORMAT", TEXT, "TCQ2, TCQ3, TCQ4, VQ2R, VQ3R or VQ4P"),
    CALL(FOR_CONVERT, "trunk", "FORMAT", TEXT, "Q4G, Q8G or F32"),
    CALL(FOR_CONVERT, "threads", "N", NUMBER, "how many threads to use (the usable cores)"),
    OWN(FOR_ENRICH, "overwrite", NULL, ON, "also fill the rows that have a value"),
    OWN(FOR_ENRICH, "limit", "N", COUNT, "fill at most this many rows"),
    OWN(FOR_ENRICH, "image-column", "NAME", TEXT, "show the model the image in this column"),
    CALL(FOR_ENRICH, "batch", "N", NUMBER, "the most rows in flight (what the budget allows)"),
    OWN(FOR_PULL, "revision", "NAME", TEXT, "a branch, tag or commit (main)"),
    OWN(FOR_PULL, "retries", "N", COUNT, "how often to retry when nothing arrives (8)"),
    OWN(FOR_PULL, "force", NULL, ON, "replace files in the folder that differ"),
    OWN(FOR_PULL, "dry-run", NULL, ON, "list the files and their sizes, and stop"),
    OWN(FOR_SERVE, "port", "N", COUNT, "0 takes any free one (8000)"),
    OWN(FOR_SERVE, "host", "ADDRESS", TEXT, "any but loopback needs a key (127.0.0.1)"),
    OWN(FOR_SERVE, "api-key", "KEY", TEXT, "what clients must send ($WASTE_API_KEY)"),
    OWN(FOR_SERVE, "max-requests", "N", COUNT, "how many to take at once; more get 429 (64)"),

    OWN(FOR_INPUT, "file", "FILE", TEXT, "read the input from a file", .letter = 'f'),
    OWN(FOR_IMAGES, "image", "FILE", TEXTS, "show the model an image; may be repeated"),
    CALL(FOR_IMAGES, "image-tokens", "N", NUMBER, "the most tokens for each image (256)"),
    CALL(FOR_FORMAT, "system", "TEXT", TEXT, "the system prompt"),
    CALL(FOR_FORMAT, "raw", NULL, ON, "continue the text as it is, with no chat format"),
    CALL(FOR_SAMPLING, "max-tokens", "N", NUMBER, "the longest reply (2048; 16384 when thinking)",
         .letter = 'n'),
    CALL(FOR_SAMPLING, "temperature", "X", NUMBER, "0 takes the likeliest token (0)",
         .alias = "temp"),
    CALL(FOR_SAMPLING, "top-p", "X", NUMBER, "sample from this share of the probability"),
    CALL(FOR_SAMPLING, "top-k", "N", NUMBER, "sample from this many tokens"),
    CALL(FOR_SAMPLING, "min-p", "X", NUMBER, "drop tokens below this share of the likeliest"),
    CALL(FOR_SAMPLING, "think", NULL, ON, "reason before replying", .key = "thinking",
         .alias = "thinking"),
    CALL(FOR_SAMPLING, "effort", "LEVEL", TEXT, "reason with this effort, such as low or high",
         .key = "thinking"),
    CALL(FOR_REPLY, "seed", "N", NUMBER, "for sampling (one made from the prompt)"),
    CALL(FOR_REPLY, "stop", "TEXT", TEXTS, "end the reply before this text; may be repeated"),
    CALL(FOR_REPLY, "labels", "A,B", LIST, "reply with exactly one of these"),
    CALL(FOR_REPLY, "schema", "JSON", JSON, "reply with JSON of this schema; or @FILE"),
    CALL(FOR_REPLY | FOR_EVAL, "options", "JSON", OPTIONS, "any options of the SQL call; or @FILE"),

    MODEL("budget", "SIZE", TEXT, "the most memory to use, such as 8G (3/4 of what is free)"),
    MODEL("context", "N", NUMBER, "the most tokens in a prompt and its reply", .alias = "ctx"),
    MODEL("threads", "N", NUMBER, "how many threads to compute on (the usable cores)"),
    MODEL("cpus", "LIST", TEXT, "the CPUs to pin them to, such as 0-3,8"),
    MODEL("precision", "NAME", TEXT, "fast or exact (fast)"),
    MODEL("name", "NAME", TEXT, "what to call the model (its folder's name)"),
    MODEL("verify", NULL, ON, NULL),
    MODEL("no-verify", NULL, OFF, "skip the checksums of what is read", .key = "verify"),
    MODEL("no-direct-io", NULL, OFF, "read through the page cache", .key = "direct_io"),
    MODEL("no-lookahead", NULL, OFF, "read no expert before it is chosen", .key = "lookahead"),
    OWN(FOR_DATABASE, "db", "FILE", TEXT, "the database for attached models, sessions and jobs"),
    OWN(FOR_LEARNING, "learn", NULL, ON, "start with the experts most used last time"),

    OWN(FOR_JSON, "json", NULL, ON, "print JSON"),
    OWN(FOR_QUIET, "quiet", NULL, ON, "print no progress, statistics or reasoning", .letter = 'q'),
    OWN(FOR_ALL, "help", NULL, ON, "print this", .letter = 'h'),
};
const size_t FLAG_TOTAL = COUNT_OF(FLAGS);
