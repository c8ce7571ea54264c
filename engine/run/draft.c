#include "run/draft.h"

#include "base/numbers.h"
#include "run/budget.h"

enum { MOST_DRAFTING_JOBS = 4, LONGEST_MATCH = 32, MOST_DOUBT = 12 };

// A batch has shared the cost of reading weights already. Where experts come from disk, each
// further token reads its own, unless the trunk is streamed too and dwarfs them.
bool draft_pays(const waste_model *model) {
    int jobs = 0;
    for (const job *j = model->first; j; j = j->next)
        if (++jobs > MOST_DRAFTING_JOBS) return false;
    return !budget_streams(model) || model->plan.trunk < model->needs.network.trunk / 2;
}

// The longest earlier match of the last tokens, the latest among equals. It ends before `*end`.
static size_t longest_match(const int32_t *ids, size_t count, size_t *end) {
    size_t best = 0;
    for (size_t at = count - 1; at > best && best < LONGEST_MATCH; at--) {
        size_t length = 0;
        while (length < MIN(at, LONGEST_MATCH) && ids[at - 1 - length] == ids[count - 1 - length])
            length++;
        if (length <= best) continue;
        best = length;
        *end = at;
    }
    return best;
}

// A mask is known only for the first token. The rest are picked without one and checked after,
// which gives the same token unless filters come between.
static bool may_guess(const job *j) {
    const waste_task *task = j->task;
    return answer_samples(j) && !task->labels &&
           !(task->grammar && filters_apply(&task->options.filters, task->options.temperature));
}

int draft_append(job *j, size_t room) {
    size_t length = job_length(j), from = 0;
    if (!room || !may_guess(j)) return 0;
    // A miss is dearer where tokens have experts of their own, or must be run again.
    const model_needs *needs = &j->model->needs;
    size_t distrust =
        (needs->network.expert || needs->fixed_state ? 4 : 1) + (size_t)j->draft_doubt;
    size_t match = longest_match(job_ids(j), length, &from);
    if (match <= distrust) return 0;
    size_t count = MIN(MIN(match - distrust + 1, MOST_DRAFTED), MIN(room, j->limit - length - 1));
    if (!buffer_extend(&j->tokens, count * sizeof(int32_t))) return 0;
    int32_t *ids = job_ids(j);
    for (size_t i = 0; i < count; i++) ids[length + i] = ids[from + i];  // may overlap, and repeat
    return (int)count;
}

void draft_remove(job *j, int count) {
    buffer_truncate(&j->tokens, j->tokens.size - (size_t)count * sizeof(int32_t));
}

void draft_learn(job *j, int drafted, int confirmed) {
    if (drafted)
        j->draft_doubt = confirmed ? j->draft_doubt / 2 : MIN(j->draft_doubt + 1, MOST_DOUBT);
}
