// The rows of a query and their answers, in a private temporary database.
//
// Copying the input first means that no read stays open while the model runs, that a statement may
// write to the table it maps, and that memory does not grow with the number of rows. Rows with
// equal prompts and images share one input, which is computed once.
#pragma once

#include "core/request.h"

typedef struct spool spool;

// Says whether a row needs an answer. `digest` stands for its prompt and images.
typedef bool spool_filter(call *c, void *context, cell key, uint64_t digest, bool *wanted);

// Runs `query`, which gives a key, a prompt and any images. `filter` may be NULL.
spool *spool_new(call *c, const char *query, spool_filter *filter, void *context);
void spool_free(spool *s);

// For the caller to finalize. The tables are described in spool.c.
sqlite3_stmt *spool_prepare(call *c, spool *s, const char *sql);
bool spool_run(call *c, spool *s, const char *sql);

// Takes the first waiting input whose id is at least `from`, or else the first of all. `content`
// gets its prompt and images, packed. `*input` is 0 when none is waiting.
bool spool_take(call *c, spool *s, int64_t from, int64_t *input, buffer *content);
bool spool_is_waiting(call *c, spool *s, int64_t input);
bool spool_answer(call *c, spool *s, int64_t input, const cell result[RESULT_COLUMN_COUNT]);
