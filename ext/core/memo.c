#include "core/memo.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/numbers.h"

enum { BUCKETS = 4096, MOST_BYTES = 8 * MIB };

typedef struct memo_entry {
    struct memo_entry *next;
    cell answer;
    size_t question_size;
    char bytes[];  // the question, then the answer's
} memo_entry;

static memo_entry **bucket(const memo *answers, const buffer *question) {
    return &answers->buckets[hash_bytes(0, question->data, question->size) % BUCKETS];
}

const cell *memo_get(const memo *answers, const buffer *question) {
    if (!answers->buckets) return NULL;
    for (memo_entry *entry = *bucket(answers, question); entry; entry = entry->next)
        if (entry->question_size == question->size &&
            memcmp(entry->bytes, question->data, question->size) == 0)
            return &entry->answer;
    return NULL;
}

void memo_put(memo *answers, const buffer *question, cell answer) {
    size_t size = sizeof(memo_entry) + question->size + answer.bytes.size;
    if (answers->bytes + size > MOST_BYTES) memo_clear(answers);
    if (!answers->buckets) answers->buckets = calloc(BUCKETS, sizeof(memo_entry *));
    memo_entry *entry = answers->buckets ? malloc(size) : NULL;
    if (!entry) return;
    memo_entry **first = bucket(answers, question);
    *entry = (memo_entry){.next = *first, .answer = answer, .question_size = question->size};
    memcpy(entry->bytes, question->data, question->size);
    if (answer.bytes.size)
        entry->answer.bytes.data =
            memcpy(entry->bytes + question->size, answer.bytes.data, answer.bytes.size);
    *first = entry;
    answers->bytes += size;
}

void memo_clear(memo *answers) {
    for (size_t i = 0; answers->buckets && i < BUCKETS; i++) {
        for (memo_entry *entry = answers->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            free(entry);
        }
    }
    free(answers->buckets);
    *answers = (memo){0};
}
