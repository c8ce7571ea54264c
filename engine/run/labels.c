#include "run/labels.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "run/plan.h"
#include "run/sampling.h"

typedef struct {
    buffer text, ids;
    size_t index;   // in the caller's order
    size_t shared;  // leading tokens in common with the next in sorted order
} label;

typedef struct {
    size_t label;   // the path is the start of this one, in sorted order
    size_t length;  // in tokens
    size_t first;   // the forks above this depth belong to earlier paths
} label_path;

// Sorted by tokens, the labels below any node of the tree are neighbours, so no tree is built.
struct label_set {
    label *given, **sorted;
    label_path *paths;
    size_t count, path_count;
    const int32_t *end_ids;
    size_t end_count;
};

static const int32_t *ids_of(const label *l) {
    return (const int32_t *)l->ids.data;
}

static size_t length_of(const label *l) {
    return l->ids.size / sizeof(int32_t);
}

static size_t shared_tokens(const label *a, const label *b) {
    size_t count = 0, limit = MIN(length_of(a), length_of(b));
    while (count < limit && ids_of(a)[count] == ids_of(b)[count]) count++;
    return count;
}

// -1 past the end, so that a label sorts ahead of those that it starts.
static int32_t token_at(const label *l, size_t depth) {
    return depth < length_of(l) ? ids_of(l)[depth] : -1;
}

static int compare_labels(const void *left, const void *right) {
    const label *a = *(label *const *)left, *b = *(label *const *)right;
    size_t depth = shared_tokens(a, b);
    return token_at(a, depth) - token_at(b, depth);
}

static bool read_label(const json_t *value, const tokenizer *t, label *l, waste_error *error) {
    if (json_is_string(value))
        buffer_append(&l->text, json_string_value(value), json_string_length(value));
    else
        json_append(&l->text, value, JSON_REAL_PRECISION(15));
    if (l->text.failed) return fail_memory(error);
    return tokenizer_encode(t, (waste_bytes){l->text.data, l->text.size}, false, &l->ids, error) &&
           (length_of(l) || fail(error, WASTE_INVALID, "\"%s\" has no tokens", l->text.data));
}

static bool find_forks(label_set *set, waste_error *error) {
    for (size_t i = 0; i + 1 < set->count; i++) {
        label *l = set->sorted[i], *next = set->sorted[i + 1];
        l->shared = shared_tokens(l, next);
        if (l->shared == length_of(next))
            return fail(error, WASTE_INVALID, "\"%.100s\" is there twice", l->text.data);
        if (l->shared > LEAST_STEP_TOKENS)
            return fail(error, WASTE_INVALID,
                        "\"%.100s...\" shares more than its first %d tokens with another",
                        l->text.data, LEAST_STEP_TOKENS);
    }
    return true;
}

// Each fork lies on the latest path, or extends it, or starts a new one.
static void find_paths(label_set *set) {
    label_path *path = set->paths;
    for (size_t i = 0; i + 1 < set->count; i++) {
        size_t depth = set->sorted[i]->shared;
        size_t along = MIN(shared_tokens(set->sorted[path->label], set->sorted[i]), path->length);
        if (depth <= along) continue;
        if (along < path->length) (++path)->first = along + 1;
        path->label = i;
        path->length = depth;
    }
    set->path_count = (size_t)(path - set->paths) + 1;
}

label_set *labels_new(const json_t *labels, const tokenizer *t, const chat_format *chat,
                      waste_error *error) {
    label_set *set = calloc(1, sizeof *set);
    if (!set) return (void)fail_memory(error), NULL;
    size_t count = json_array_size(labels);
    set->end_ids = chat_end_ids(chat, &set->end_count);
    set->given = calloc(count, sizeof *set->given);
    set->sorted = calloc(count, sizeof(label *));
    set->paths = calloc(count, sizeof *set->paths);
    bool ok = (set->given && set->sorted && set->paths) || fail_memory(error);
    for (; ok && set->count < count; set->count++) {
        label *l = set->sorted[set->count] = &set->given[set->count];
        l->index = set->count;
        ok = read_label(json_array_get(labels, l->index), t, l, error);
    }
    if (ok) qsort(set->sorted, count, sizeof(label *), compare_labels);
    if (ok && find_forks(set, error)) {
        find_paths(set);
        return set;
    }
    error_prefix(error, "option \"labels\"");
    labels_free(set);
    return NULL;
}

void labels_free(label_set *set) {
    if (!set) return;
    for (size_t i = 0; i < set->count; i++) {
        buffer_free(&set->given[i].text);
        buffer_free(&set->given[i].ids);
    }
    free(set->given);
    free(set->sorted);
    free(set->paths);
    free(set);
}

size_t labels_count(const label_set *set) {
    return set->count;
}

waste_bytes labels_text(const label_set *set, size_t index) {
    return (waste_bytes){set->given[index].text.data, set->given[index].text.size};
}

size_t labels_token_count(const label_set *set, size_t index) {
    return length_of(&set->given[index]);
}

size_t labels_path_count(const label_set *set) {
    return set->path_count;
}

const int32_t *labels_path(const label_set *set, size_t path, size_t *length) {
    *length = set->paths[path].length;
    return ids_of(set->sorted[set->paths[path].label]);
}

static double log_sum_exp(const float *logits, size_t count) {
    double largest = -INFINITY, sum = 0;
    for (size_t i = 0; i < count; i++) largest = fmax(largest, logits[i]);
    for (size_t i = 0; i < count; i++) sum += exp(logits[i] - largest);
    return largest + log(sum);
}

// Scores the fork at `depth` among these labels. `ids` and `logits` are scratch.
static bool score_fork(const label_set *set, label *const *below, size_t count, size_t depth,
                       network *net, const float *hidden, int32_t *ids, float *logits,
                       double *scores, waste_error *error) {
    size_t ending = token_at(below[0], depth) < 0, ends = ending ? set->end_count : 0, ways = ends;
    for (size_t i = 0; i < ends; i++) ids[i] = set->end_ids[i];
    for (size_t i = ending; i < count; i++)
        if (i == ending || below[i - 1]->shared == depth) ids[ways++] = token_at(below[i], depth);
    if (!network_logits_of(net, hidden, ids, (int)ways, logits, error)) return false;

    double total = log_sum_exp(logits, ways);
    if (!isfinite(total)) return fail_not_finite(error);
    if (ending) scores[below[0]->index] += log_sum_exp(logits, ends) - total;
    for (size_t i = ending, way = ends; i < count; way += below[i++]->shared == depth)
        scores[below[i]->index] += logits[way] - total;
    return true;
}

bool labels_score(const label_set *set, size_t path, size_t depth, network *net,
                  const float *hidden, double *scores, waste_error *error) {
    size_t first = set->paths[path].label, last = first;
    while (first > 0 && set->sorted[first - 1]->shared >= depth) first--;
    while (last + 1 < set->count && set->sorted[last]->shared >= depth) last++;
    bool forks = token_at(set->sorted[first], depth) != token_at(set->sorted[last], depth);
    if (!forks || depth < set->paths[path].first) return true;

    size_t count = last - first + 1;
    int32_t *ids = malloc((count + set->end_count) * sizeof *ids);
    float *logits = malloc((count + set->end_count) * sizeof *logits);
    bool ok = ids && logits ? score_fork(set, set->sorted + first, count, depth, net, hidden, ids,
                                         logits, scores, error)
                            : fail_memory(error);
    free(ids);
    free(logits);
    return ok;
}

size_t labels_choose(const label_set *set, double *scores) {
    size_t best = 0;
    for (size_t i = 1; i < set->count; i++)
        if (scores[i] > scores[best]) best = i;
    for (size_t i = 0; i < set->count; i++) scores[i] = exp(scores[i]);
    return best;
}
