// How a job's answer grows, token by token, and how it ends.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "run/job.h"

enum { DEFAULT_MAX_TOKENS = 2048, THINKING_MAX_TOKENS = 16384 };

static size_t max_tokens_of(const waste_task *task) {
    if (task->options.max_tokens) return (size_t)task->options.max_tokens;
    return task->talk.thinking ? THINKING_MAX_TOKENS : DEFAULT_MAX_TOKENS;
}

static bool context_is_the_limit(const job *j) {
    return j->limit < j->prompt_length + max_tokens_of(j->task);
}

// For when the result's error is filled in already.
static void end_in_error(job *j) {
    j->result.finish = WASTE_FINISH_ERROR;
    j->ended = true;
}

void answer_fail(job *j, const waste_error *error) {
    if (error != &j->result.error) j->result.error = *error;
    end_in_error(j);
}

static bool end_reply(job *j, waste_finish finish) {
    waste_result *result = &j->result;
    if (!reply_finish(j->reply, &result->error)) return false;
    const char *calls = reply_tool_calls(j->reply);
    if (calls && !(result->tool_calls = strdup(calls))) return fail_memory(&result->error);
    result->finish = calls ? WASTE_FINISH_TOOL_CALLS : finish;
    j->ended = true;
    return true;
}

static const char *wanted_thing(const job *j) {
    return j->task->labels ? "label" : "JSON value";
}

static bool end_at_limit(job *j) {
    bool by_context = context_is_the_limit(j);
    j->result.cut_by_default = by_context || !j->task->options.max_tokens;
    if (!task_is_constrained(j->task)) return end_reply(j, WASTE_FINISH_LENGTH);
    return fail(&j->result.error, WASTE_BAD_INPUT,
                "the reply is too long: no whole %s within %s (%zu)", wanted_thing(j),
                by_context ? "the context" : "max_tokens",
                by_context ? j->limit : max_tokens_of(j->task));
}

static bool end_at_stop(job *j) {
    if (task_is_constrained(j->task) && !(j->matcher && matcher_may_end(j->matcher)))
        return fail(&j->result.error, WASTE_BAD_INPUT, "the model ended its reply without a %s",
                    wanted_thing(j));
    return end_reply(j, WASTE_FINISH_STOP);
}

static bool add_token(job *j, int32_t id) {
    waste_error *error = &j->result.error;
    j->next_output = job_length(j);
    buffer_append(&j->tokens, &id, sizeof id);
    if (j->tokens.failed) return fail_memory(error);
    j->result.output_tokens++;
    if (j->matcher && !chat_is_end(j->model->chat, id) && !matcher_accept(j->matcher, id, error))
        return false;
    if (!reply_push(j->reply, id) || (j->matcher && matcher_must_end(j->matcher)))
        return end_at_stop(j);
    return job_length(j) < j->limit || end_at_limit(j);
}

// Adds what must come next: under a schema its forced text, and before any constraint what the chat
// format puts between reasoning and answer. The next step takes them all at once, like a prompt.
static bool add_forced_tokens(job *j) {
    buffer forced = {0};
    bool ok = j->matcher ? matcher_forced(j->matcher, &forced, &j->result.error)
                         : reply_lead_in(j->reply, &forced, &j->result.error);
    for (size_t i = 0; ok && !j->ended && i < forced.size / sizeof(int32_t); i++)
        ok = add_token(j, ((const int32_t *)forced.data)[i]);
    buffer_free(&forced);
    return ok;
}

// A lone path joins the job's own tokens, so that it is scored in the same step as they are.
static bool start_labels(job *j) {
    const label_set *labels = j->task->labels;
    size_t context = (size_t)j->model->settings.context, length = 0;
    const int32_t *path = NULL;
    j->label_root = job_length(j);
    for (size_t i = 0; i < labels_path_count(labels); i++) {
        path = labels_path(labels, i, &length);
        if (j->label_root + length > context)
            return fail(&j->result.error, WASTE_BAD_INPUT,
                        "the prompt is too long: %zu tokens with a label, for a context of %zu",
                        j->label_root + length, context);
    }
    if (!answer_branches(j)) buffer_append(&j->tokens, path, length * sizeof *path);
    j->label_scores = calloc(labels_count(labels), sizeof *j->label_scores);
    return (j->label_scores && !j->tokens.failed) || fail_memory(&j->result.error);
}

static bool apply_constraint(job *j) {
    if (j->ended || !task_is_constrained(j->task)) return true;
    if (j->matcher) return add_forced_tokens(j);
    if (!reply_in_text(j->reply)) return true;  // still thinking
    if (!add_forced_tokens(j)) return false;
    if (j->task->labels) return start_labels(j);
    j->matcher = matcher_new(j->task->grammar);
    return j->matcher ? add_forced_tokens(j) : fail_memory(&j->result.error);
}

void answer_start(job *j) {
    j->limit = MIN(j->prompt_length + max_tokens_of(j->task), (size_t)j->model->settings.context);
    j->next_output = j->task->goal == WASTE_PERPLEXITY ? 0 : j->prompt_length - 1;
    if (!apply_constraint(j)) end_in_error(j);
}

void answer_take(job *j, int32_t id) {
    bool ok = id >= 0      ? add_token(j, id) && apply_constraint(j)
              : j->matcher ? fail(&j->result.error, WASTE_BAD_INPUT,
                                  "the model has no token that the schema allows next")
                           : fail_not_finite(&j->result.error);
    if (!ok) end_in_error(j);
}

static bool choose_label(job *j) {
    const label_set *labels = j->task->labels;
    size_t best = labels_choose(labels, j->label_scores);
    j->result.text = labels_text(labels, best);
    j->result.probability = j->label_scores[best];
    j->result.label_probabilities = j->label_scores;
    j->result.output_tokens += (int64_t)labels_token_count(labels, best);
    return end_reply(j, WASTE_FINISH_STOP);
}

void answer_conclude(job *j) {
    j->ended = true;
    switch (j->task->goal) {
    case WASTE_GENERATE:
        if (!choose_label(j)) end_in_error(j);
        break;
    case WASTE_LOGITS:
        j->result.logits = j->logits;
        j->result.logit_count = (size_t)j->model->design->vocabulary;
        break;
    case WASTE_PERPLEXITY:
        j->result.perplexity = exp(-j->log_likelihood / (double)(j->prompt_length - 1));
        break;
    }
}

bool answer_samples(const job *j) {
    return j->task->goal == WASTE_GENERATE && !j->label_root;
}

bool answer_branches(const job *j) {
    return j->label_root && labels_path_count(j->task->labels) > 1;
}

bool answer_is_last_run(const job *j) {
    return answer_samples(j) ? job_length(j) + 1 >= j->limit : !answer_branches(j);
}
