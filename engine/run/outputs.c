#include "run/outputs.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/numbers.h"
#include "os/memory.h"
#include "run/draft.h"
#include "run/roster.h"

// How many hidden states go through the head at once, with their logits stored and without.
enum { LOGIT_GROUP = 16, PICK_GROUP = 256 };

typedef struct {
    job *owner;
    const float *hidden;
    size_t position;
    bool masked;
    bool faulty;  // its logits were not finite
    int32_t id;
    double log_probability;
} output;

struct output_space {
    waste_model *model;
    size_t width, vocabulary, mask_words;
    // One mapping, resident only as far as it is used.
    size_t mapped_bytes;
    uint64_t *masks;  // [PICK_GROUP][mask_words]
    float *gathered;  // [PICK_GROUP][width]
    float *logits;    // [2 · LOGIT_GROUP][vocabulary]: the logits, then scratch
    int count;        // of the group being formed
    output *members[PICK_GROUP];
    pick_rule rules[PICK_GROUP];
    output outputs[];
};

static size_t mapped_bytes(const blueprint *design) {
    size_t width = (size_t)design->width, vocabulary = (size_t)design->vocabulary;
    return PICK_GROUP * (DIVIDE_UP(vocabulary, 64) * sizeof(uint64_t) + width * sizeof(float)) +
           vocabulary * 2 * LOGIT_GROUP * sizeof(float);
}

int64_t outputs_memory(const blueprint *design) {
    return (int64_t)(sizeof(output_space) + mapped_bytes(design));
}

output_space *outputs_new(const blueprint *design, size_t step_tokens) {
    output_space *space = calloc(1, sizeof *space + step_tokens * sizeof(output));
    if (!space) return NULL;
    space->width = (size_t)design->width;
    space->vocabulary = (size_t)design->vocabulary;
    space->mask_words = DIVIDE_UP(space->vocabulary, 64);
    space->mapped_bytes = mapped_bytes(design);
    space->masks = memory_map(space->mapped_bytes);
    if (!space->masks) return free(space), NULL;
    space->gathered = (float *)(space->masks + PICK_GROUP * space->mask_words);
    space->logits = space->gathered + PICK_GROUP * space->width;
    return space;
}

void outputs_free(output_space *space) {
    if (space) memory_unmap(space->masks, space->mapped_bytes);
    free(space);
}

// ---- Groups that share a pass over the head ----

static void write_mask(job *j, uint64_t *mask) {
    if (!matcher_mask(j->matcher, mask, &j->result.error)) answer_fail(j, &j->result.error);
    size_t count;
    const int32_t *ends = chat_end_ids(j->model->chat, &count);
    for (size_t i = 0; i < count; i++) {
        uint64_t bit = UINT64_C(1) << ends[i] % 64, *word = &mask[ends[i] / 64];
        *word = matcher_may_end(j->matcher) ? *word | bit : *word & ~bit;
    }
}

static pick_rule rule_for(const output *o, const uint64_t *mask) {
    const waste_task *task = o->owner->task;
    uint64_t seed = task->has_seed ? (uint64_t)task->options.seed : o->owner->digest;
    return (pick_rule){(float)task->options.temperature, hash_word(hash_word(0, seed), o->position),
                       mask};
}

static void prepare_member(void *context, int index) {
    output_space *space = context;
    output *o = space->members[index];
    uint64_t *mask = o->masked ? space->masks + (size_t)index * space->mask_words : NULL;
    if (mask) write_mask(o->owner, mask);
    space->rules[index] = rule_for(o, mask);
    memcpy(space->gathered + (size_t)index * space->width, o->hidden, space->width * sizeof(float));
}

static void use_logits(void *context, int index) {
    output_space *space = context;
    output *o = space->members[index];
    job *j = o->owner;
    const kernel_set *kernels = space->model->kernels;
    int count = (int)space->vocabulary;
    float *logits = space->logits + (size_t)index * space->vocabulary;
    float *scratch = logits + LOGIT_GROUP * space->vocabulary;
    o->faulty = !all_finite(logits, count);
    if (o->faulty) return;
    switch (j->task->goal) {
    case WASTE_GENERATE:
        o->id = sample_filtered(kernels, &space->rules[index], &j->task->options.filters, logits,
                                scratch, count);
        break;
    case WASTE_LOGITS:
        j->logits = malloc(space->vocabulary * sizeof *logits);
        if (j->logits) memcpy(j->logits, logits, space->vocabulary * sizeof *logits);
        break;
    case WASTE_PERPLEXITY:
        o->log_probability =
            log_probability(kernels, logits, scratch, count, job_ids(j)[o->position + 1]);
        break;
    }
}

static bool flush_group(output_space *space, bool with_logits, waste_error *error) {
    waste_model *model = space->model;
    int count = space->count;
    space->count = 0;
    if (!count) return true;
    pool_run(model->team->workers, count, prepare_member, space);
    if (with_logits) {
        if (!network_logits(model->net, space->gathered, count, space->logits, error)) return false;
        pool_run(model->team->workers, count, use_logits, space);
        return true;
    }
    int32_t ids[PICK_GROUP];
    if (!network_pick(model->net, space->gathered, space->rules, count, ids, error)) return false;
    for (int i = 0; i < count; i++) space->members[i]->id = ids[i];
    return true;
}

typedef enum { HEAD_UNUSED, HEAD_PICKS, HEAD_GIVES_LOGITS } head_use;

static head_use head_use_of(const output *o) {
    const job *j = o->owner;
    const task_options *options = &j->task->options;
    bool past_text = j->task->goal == WASTE_PERPLEXITY && o->position + 1 == j->prompt_length;
    if (o->faulty || j->label_root || past_text) return HEAD_UNUSED;
    bool picks = answer_samples(j) && !filters_apply(&options->filters, options->temperature);
    return picks ? HEAD_PICKS : HEAD_GIVES_LOGITS;
}

static bool run_head(output_space *space, size_t count, head_use use, waste_error *error) {
    bool with_logits = use == HEAD_GIVES_LOGITS;
    for (output *o = space->outputs; o < space->outputs + count; o++) {
        if (head_use_of(o) != use) continue;
        space->members[space->count++] = o;
        if (space->count < (with_logits ? LOGIT_GROUP : PICK_GROUP)) continue;
        if (atomic_load(&space->model->abandoned)) {
            space->count = 0;
            return fail(error, WASTE_CANCELLED, "cancelled");
        }
        if (!flush_group(space, with_logits, error)) return false;
    }
    return flush_group(space, with_logits, error);
}

// ---- Each job's part ----

static bool is_sound(const output *o) {
    return !o->faulty || fail_not_finite(&o->owner->result.error);
}

// The winner among all tokens is also the winner among those allowed, if it is one of them.
static bool apply_mask_late(output_space *space, output *o) {
    job *j = o->owner;
    write_mask(j, space->masks);
    if (j->ended) return false;
    if (o->id >= 0 && mask_allows(space->masks, o->id)) return true;
    pick_rule rule = rule_for(o, space->masks);
    return network_pick(space->model->net, o->hidden, &rule, 1, &o->id, &j->result.error);
}

// Output i follows i guesses, and so counts only if the reply has come to be those very tokens.
static bool take_tokens(output_space *space, roster_part *part, output *outputs) {
    job *j = part->owner;
    size_t base = outputs->position + 1, drafted = (size_t)part->drafted, confirmed = 0;
    int32_t guesses[MOST_DRAFTED];
    memcpy(guesses, job_ids(j) + base, drafted * sizeof *guesses);
    draft_remove(j, part->drafted);
    while (!j->ended && base + confirmed == job_length(j)) {
        output *o = &outputs[confirmed];
        if (!is_sound(o) || (j->matcher && !o->masked && !apply_mask_late(space, o))) return false;
        answer_take(j, o->id);
        while (confirmed < MIN(drafted, job_length(j) - base) &&
               job_ids(j)[base + confirmed] == guesses[confirmed])
            confirmed++;
    }
    part->confirmed = (int)confirmed;
    draft_learn(j, part->drafted, part->confirmed);
    return true;
}

static bool take_scores(const roster_part *part, const output *outputs, size_t count) {
    job *j = part->owner;
    const label_set *labels = j->task->labels;
    for (const output *o = outputs; o < outputs + count; o++) {
        if (!is_sound(o)) return false;
        j->log_likelihood += o->log_probability;
        if (j->label_root &&
            !labels_score(labels, part->path, o->position + 1 - j->label_root, j->model->net,
                          o->hidden, j->label_scores, &j->result.error))
            return false;
    }
    if (j->task->goal == WASTE_LOGITS && !j->logits) return fail_memory(&j->result.error);
    *(part->branches ? &j->next_path : &j->next_output) += part->branches ? 1 : count;
    if (answer_branches(j) ? j->next_path == labels_path_count(labels)
                           : j->next_output == job_length(j))
        answer_conclude(j);
    return true;
}

static size_t list_outputs(output_space *space, const roster *r, const float *hidden) {
    output *o = space->outputs;
    for (int i = 0; i < r->count; i++) {
        const step_item *item = &r->items[i];
        job *j = r->parts[i].owner;
        for (int k = 0; k < item->outputs; k++, hidden += space->width)
            *o++ = (output){j, hidden, (size_t)(item->position + item->count - item->outputs + k),
                            .masked = j->matcher && k == 0,
                            .faulty = !all_finite(hidden, (int)space->width)};
    }
    return (size_t)(o - space->outputs);
}

bool outputs_take(waste_model *model, const float *hidden, waste_error *error) {
    roster *r = model->roster;
    output_space *space = r->outputs;
    space->model = model;
    size_t count = list_outputs(space, r, hidden);
    if (!run_head(space, count, HEAD_PICKS, error) ||
        !run_head(space, count, HEAD_GIVES_LOGITS, error))
        return false;
    output *outputs = space->outputs;
    for (int i = 0; i < r->count; outputs += r->items[i++].outputs) {
        roster_part *part = &r->parts[i];
        job *j = part->owner;
        size_t own = (size_t)r->items[i].outputs;
        if (!own || j->ended) continue;
        if (!(answer_samples(j) ? take_tokens(space, part, outputs)
                                : take_scores(part, outputs, own)))
            answer_fail(j, &j->result.error);
    }
    return true;
}
