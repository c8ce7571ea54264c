// Has a batch's inputs answered by a SQL function of the host's, which may send them anywhere.
// docs/embedding.md describes the calls that the function gets.
#pragma once

#include "rows/spool.h"

typedef struct delegate delegate;

delegate *delegate_new(call *c, const char *function, spool *rows);
// Before the spool is freed. Accepts NULL.
void delegate_free(delegate *d);

// False on failure too, which the next call reports.
bool delegate_is_ready(call *c, delegate *d);
// `values` are the prompt and any images.
bool delegate_send(call *c, delegate *d, int64_t input, cells values);
// Waits briefly, and puts an answer in the spool if one comes.
bool delegate_receive(call *c, delegate *d);
// How many inputs were sent and are not yet answered. Accepts NULL.
int64_t delegate_outstanding(const delegate *d);
