// Answers that a function has given, by its packed arguments. Start from {0}.
// It stays small by forgetting everything when it is full, and it never fails.
#pragma once

#include "core/cell.h"

typedef struct {
    struct memo_entry **buckets;
    size_t bytes;
} memo;

// The answer lasts until the next memo_put().
const cell *memo_get(const memo *answers, const buffer *question);
void memo_put(memo *answers, const buffer *question, cell answer);
void memo_clear(memo *answers);
