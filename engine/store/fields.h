// Typed, bounded reads from a JSON object in a model's files.
//
// Errors are sticky: the first one stays in `error`, whose status must start as WASTE_OK, and a
// read that fails gives a harmless value within its bounds. So read freely, then check once.
// A key may list its spellings, as in "num_experts|n_routed_experts". A null counts as absent.
#pragma once

#include "base/json.h"

// As a fallback, makes an absent key an error.
#define REQUIRED INT32_MIN

typedef struct {
    const json_t *object;  // NULL has no keys
    const char *name;      // for messages
    waste_error *error;
} fields;

static inline bool fields_ok(const fields *f) {
    return f->error->status == WASTE_OK;
}

// Records "<name>: <message>", unless there is an error already.
void fields_fail(const fields *f, waste_status status, const char *format, ...) PRINTF_LIKE(3);

json_t *field(const fields *f, const char *key);
// NULL if absent or of another type, which is an error.
json_t *field_array(const fields *f, const char *key);
fields field_object(const fields *f, const char *key);

int64_t field_int64(const fields *f, const char *key, int64_t fallback, int64_t low, int64_t high);
int field_int(const fields *f, const char *key, int fallback, int low, int high);
double field_number(const fields *f, const char *key, double fallback, double low, double high);
bool field_flag(const fields *f, const char *key, bool fallback);
// A NULL fallback makes the key required.
const char *field_text(const fields *f, const char *key, const char *fallback);
// Which of `choices`, as in "silu|situ", the key holds: 0 if absent. Others are not implemented.
int field_choice(const fields *f, const char *key, const char *choices);
// Fails, giving the key and its value as not implemented.
void field_refuse(const fields *f, const char *key);

// The position of `word` in a list such as "silu|situ", or -1.
int choice_index(const char *choices, const char *word);
