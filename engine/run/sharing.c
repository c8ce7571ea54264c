#include "run/sharing.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "run/budget.h"
#include "run/roster.h"

enum {
    LEAST_SHARED = 4,  // tokens, beyond what is saved already
    MOST_COMPARED = 256,
    // Saving a state may split a step in two, so it must spare this many tokens over all sharers.
    LEAST_GAIN = 16,
    LEAST_STREAMING_GAIN = 64,
};

// How many leading keys two prompts share, or 0 if it is not clearly more than `known`.
static size_t shared_beyond(size_t known, const uint64_t *a, const uint64_t *b, size_t limit) {
    size_t least = known + LEAST_SHARED;
    if (limit < least || a[least - 1] != b[least - 1]) return 0;
    size_t common = common_length(a, b, limit);
    return common >= least ? common : 0;
}

static bool follows_leader(const job *j, size_t known) {
    const roster *r = j->model->roster;
    for (int i = 0; i < r->count; i++) {
        const job *leader = r->parts[i].owner;
        size_t point = leader->branch_point;
        if (point && point <= job_reusable(j) &&
            shared_beyond(known, j->keys, leader->keys, point) == point)
            return true;
    }
    return false;
}

static int longest_first(const void *left, const void *right) {
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    return (a < b) - (a > b);
}

static size_t find_sharers(const job *j, size_t *lengths) {
    size_t count = 0, known = j->state.length, compared = 0;
    for (const job *other = j->next; other && compared++ < MOST_COMPARED; other = other->next) {
        size_t limit = MIN(j->prompt_length, job_reusable(other));
        lengths[count] = shared_beyond(known, j->keys, other->keys, limit);
        count += lengths[count] > other->state.length;
    }
    const prefix *recent = j->model->prefixes.entries + PLANNED_PREFIXES;
    for (int i = 0; i < RECENT_PREFIXES; i++) {
        size_t limit = MIN(job_reusable(j), recent[i].key_count);
        lengths[count] = shared_beyond(known, j->keys, recent[i].keys, limit);
        count += lengths[count] > 0;
    }
    return count;
}

// The point that spares the most tokens in all, or 0.
static size_t choose_branch_point(const job *j) {
    size_t lengths[MOST_COMPARED + RECENT_PREFIXES], count = find_sharers(j, lengths), point = 0;
    qsort(lengths, count, sizeof *lengths, longest_first);
    size_t best = budget_streams(j->model) ? LEAST_STREAMING_GAIN : LEAST_GAIN;
    for (size_t i = 0; i < count; i++) {
        size_t gain = (lengths[i] - j->state.length) * (i + 1);
        if (gain < best) continue;
        best = gain;
        point = lengths[i];
    }
    return point;
}

static void keep_for_caller(job *j) {
    block_store *blocks = &j->model->blocks;
    if (j->keep_state && j->stable && !j->kept.length &&
        sequence_usable(blocks, &j->state, j->stable) == j->stable)
        sequence_share(blocks, &j->state, j->stable, &j->kept);
}

bool sharing_prepare(job *j) {
    prefix_cache *prefixes = &j->model->prefixes;
    j->branch_point = 0;
    if (j->state.length < j->prompt_length) {
        size_t length;
        prefix *found = prefixes_find(prefixes, j->keys, job_reusable(j), &length);
        if (found) found->last_step = prefixes->step;
        if (follows_leader(j, MAX(length, j->state.length))) return false;
        if (length > j->state.length)
            sequence_share(prefixes->store, &found->state, length, &j->state);
        j->branch_point = choose_branch_point(j);
    }
    keep_for_caller(j);
    return true;
}

size_t sharing_next_stop(const job *j) {
    if (!j->model->needs.fixed_state) return 0;
    size_t stable = j->stable > j->state.length ? j->stable : 0;
    return stable && j->branch_point ? MIN(stable, j->branch_point) : stable + j->branch_point;
}

void sharing_save(job *j, size_t start) {
    const size_t points[] = {j->branch_point, j->stable};
    for (size_t i = 0; i < COUNT_OF(points); i++)
        if (start < points[i] && points[i] <= j->state.length)
            prefixes_save(&j->model->prefixes, j->keys, &j->state, points[i]);
    keep_for_caller(j);
}
