// A command, and one use of it.
#pragma once

#include "base/json.h"
#include "cli/core/database.h"

// A command takes the flags of the groups that it names.
typedef enum {
    FOR_MODEL = 1 << 0,
    FOR_SAMPLING = 1 << 1,
    FOR_REPLY = 1 << 2,
    FOR_FORMAT = 1 << 3,
    FOR_INPUT = 1 << 4,
    FOR_IMAGES = 1 << 5,
    FOR_JSON = 1 << 6,
    FOR_QUIET = 1 << 7,
    FOR_LEARNING = 1 << 8,
    FOR_CHAT = 1 << 9,
    FOR_EVAL = 1 << 10,
    FOR_TOKENIZE = 1 << 11,
    FOR_BENCH = 1 << 12,
    FOR_CONVERT = 1 << 13,
    FOR_ENRICH = 1 << 14,
    FOR_PULL = 1 << 15,
    FOR_SERVE = 1 << 16,
    FOR_DATABASE = 1 << 17,
    FOR_ALL = 1 << 18,  // needs no naming
} flag_group;

enum { MOST_OPERANDS = 5 };

typedef struct invocation invocation;

typedef struct {
    const char *name;
    const char *operands;  // as shown in the help, with optional ones in brackets
    const char *summary;
    const char *details;
    unsigned flag_groups;
    bool (*run)(invocation *in);
    bool resumes;  // after an interrupt, when it is run again
} command;

struct invocation {
    const command *command;
    const char *operands[MOST_OPERANDS];  // NULL for those left out
    json_t *model_options;                // for waste_attach
    json_t *options;                      // for the command's main SQL call
    json_t *settings;                     // the flags that the command reads itself, by name
    const char *model;                    // its name, once it is attached
    database db;
    waste_error error;
};

static inline const char *setting_text(const invocation *in, const char *name) {
    return json_string_value(json_object_get(in->settings, name));
}

static inline bool setting_is_on(const invocation *in, const char *name) {
    return json_is_true(json_object_get(in->settings, name));
}

static inline int64_t setting_count(const invocation *in, const char *name, int64_t otherwise) {
    const json_t *count = json_object_get(in->settings, name);
    return count ? json_integer_value(count) : otherwise;
}
