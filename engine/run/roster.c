// Jobs are served strictly in the order of the queue, and one takes memory only from those behind
// it. The first can therefore always have the whole reserve, and nothing deadlocks.
#include "run/roster.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "run/budget.h"
#include "run/draft.h"
#include "run/sharing.h"

roster *roster_new(const waste_model *model) {
    size_t tokens = (size_t)model->plan.step_tokens;
    roster *r = calloc(1, sizeof *r);
    if (!r) return NULL;
    r->items = calloc(tokens, sizeof *r->items);
    r->parts = calloc(tokens, sizeof *r->parts);
    r->embeddings = calloc(tokens, sizeof *r->embeddings);
    r->outputs = outputs_new(model->design, tokens);
    if (r->items && r->parts && r->embeddings && r->outputs) return r;
    roster_free(r);
    return NULL;
}

void roster_free(roster *r) {
    if (!r) return;
    outputs_free(r->outputs);
    free(r->embeddings);
    free(r->parts);
    free(r->items);
    free(r);
}

// ---- Finding memory ----

static bool holds_blocks(const job *j) {
    return j->state.fixed || j->state.page_count;
}

// Sets aside the last job behind `self` that holds memory; with `only_background`, of those only.
static bool set_aside_youngest(waste_model *model, const job *self, bool only_background) {
    for (job *j = model->last; j != self && (j->background || !only_background); j = j->previous)
        if (holds_blocks(j)) {
            job_set_aside(j);
            return true;
        }
    return false;
}

static bool give_up_kept_state(waste_model *model) {
    for (job *j = model->last; j; j = j->previous)
        if (j->kept.length) {
            sequence_clear(&model->blocks, &j->kept);
            j->keep_state = false;
            return true;
        }
    return false;
}

static bool free_anything(waste_model *model, const job *self) {
    return prefixes_evict(&model->prefixes, false) || set_aside_youngest(model, self, false) ||
           prefixes_evict(&model->prefixes, true) || images_close_tower(model) ||
           give_up_kept_state(model);
}

void roster_shed(waste_model *model) {
    while (model->blocks.used_bytes > model->blocks.limit && free_anything(model, NULL)) {
    }
    budget_make_way(model, 0);
}

// A job that is only starting displaces none of its own kind.
static bool free_something(waste_model *model, const job *self) {
    if (model->roster->count == 0) return free_anything(model, self);
    if (prefixes_evict(&model->prefixes, false)) return true;
    if (self->admitted) return set_aside_youngest(model, self, false);
    return !self->background && set_aside_youngest(model, self, true);
}

typedef struct {
    waste_model *model;
    roster *roster;
    int capacity;      // in tokens
    int64_t headroom;  // a page for each reply in the step that may yet need one
    bool closed;       // to jobs not yet admitted, so that none overtakes another
    bool may_draft;
} builder;

// Readies the job's sequence, or its branch, for running up to `end`. If the system has no memory,
// the job ends.
static bool secure(builder *b, roster_part *part, size_t end, bool with_fixed) {
    block_store *blocks = &b->model->blocks;
    job *j = part->owner;
    sequence *s = part->branches ? &part->branch : &j->state;
    // All its pages are taken at once, or a long prompt might be set aside half done.
    size_t extent = MAX(end, job_length(j));
    int64_t margin = j->admitted ? 0 : b->headroom, growth;
    // Eviction can leave the sequence as the only user of a block, so the growth may fall.
    while ((growth = sequence_growth(blocks, s, extent, with_fixed) + images_growth(j, end)) +
               margin >
           blocks->limit - blocks->used_bytes)
        if (!free_something(b->model, j)) return false;
    if (growth) budget_make_way(b->model, growth);
    bool has_images = j->image_count && s->length < j->prompt_length;
    if ((!has_images || images_grow(j, end, b->roster->embeddings + b->roster->tokens)) &&
        sequence_grow(blocks, s, extent, with_fixed, &part->replaced))
        return true;
    if (!j->in_step) answer_fail(j, &(waste_error){WASTE_NO_MEMORY, "out of memory"});
    return false;
}

// ---- Choosing parts ----

static float *data_of(const block *fixed) {
    return fixed ? fixed->data : NULL;
}

static void add_part(builder *b, const roster_part *part, const sequence *s, bool with_fixed,
                     const float *fixed_in, step_item item) {
    item.position = (int)s->length;
    item.fixed_in = fixed_in;
    item.fixed_out = with_fixed ? data_of(s->fixed) : NULL;
    item.pages = s->page_data;
    if (part->owner->image_count && s->length < part->owner->prompt_length)
        item.embeddings = b->roster->embeddings + b->roster->tokens;
    b->roster->parts[b->roster->count] = *part;
    b->roster->items[b->roster->count++] = item;
    b->roster->tokens += item.count;
    int64_t borrowed =
        MAX(b->roster->tokens - b->model->plan.own_tokens, 0) * needs_per_token(&b->model->needs);
    budget_make_way(b->model, borrowed - b->roster->borrowed_bytes);
    blocks_charge(&b->model->blocks, &b->roster->borrowed_bytes, borrowed);
    part->owner->in_step = part->owner->admitted = true;
}

// Scratch is borrowed only from what is free once `needed` bytes are taken.
static size_t tokens_left(const builder *b, int64_t needed) {
    const waste_model *model = b->model;
    int64_t free_bytes = model->blocks.limit - model->blocks.used_bytes - b->headroom - needed;
    int64_t affordable = MAX(b->roster->tokens, model->plan.own_tokens) +
                         MAX(free_bytes, 0) / needs_per_token(&model->needs);
    return (size_t)MAX(MIN(b->capacity, affordable) - b->roster->tokens, 0);
}

// The most that running a job's tokens, or a path of its labels, can add to the bytes in use.
static int64_t most_growth(const job *j) {
    const model_needs *needs = &j->model->needs;
    const block_store *blocks = &j->model->blocks;
    if (j->state.length == job_length(j))
        return 2 * needs->page + (blocks->shape.may_discard ? 0 : needs->fixed_state);
    return sequence_growth(blocks, &j->state, job_length(j), true) +
           images_growth(j, job_length(j));
}

static bool add_label_path(builder *b, job *j, size_t path) {
    block_store *blocks = &b->model->blocks;
    size_t length;
    const int32_t *ids = labels_path(j->task->labels, path, &length);
    if (b->roster->count && length > tokens_left(b, most_growth(j))) return false;
    roster_part part = {.owner = j, .branches = true, .path = path};
    bool with_fixed = !blocks->shape.may_discard;
    if (!sequence_share(blocks, &j->state, j->state.length, &part.branch) ||
        !secure(b, &part, j->state.length + length, with_fixed)) {
        sequence_clear(blocks, &part.branch);
        return false;
    }
    add_part(b, &part, &part.branch, with_fixed, data_of(j->state.fixed),
             (step_item){.ids = ids, .count = (int)length, .outputs = (int)length});
    return true;
}

static bool add_label_paths(builder *b, job *j) {
    for (size_t path = j->next_path; path < labels_path_count(j->task->labels); path++)
        if (!add_label_path(b, j, path)) return false;
    return true;
}

// Guesses are worth no eviction. A recurrent state cannot be rewound, so the old one is kept.
static int add_draft(builder *b, job *j) {
    const block_store *blocks = &b->model->blocks;
    const model_needs *needs = &b->model->needs;
    if (!b->may_draft || !j->admitted || j->state.length < j->prompt_length || j->rewound ||
        blocks->used_bytes + needs->fixed_state + 2 * needs->page > blocks->limit)
        return 0;
    size_t room = tokens_left(b, blocks->limit), pending = job_length(j) - j->state.length;
    return draft_append(j, room - MIN(room, pending));
}

static bool add_tokens(builder *b, job *j) {
    block_store *blocks = &b->model->blocks;
    sequence *s = &j->state;
    size_t stop = sharing_next_stop(j), room = tokens_left(b, most_growth(j));
    size_t end = MIN(job_length(j), s->length + room);
    if (!room) return false;
    if (stop) end = MIN(end, stop);
    bool whole = end == job_length(j) && end != stop;
    bool with_fixed = !(whole && blocks->shape.may_discard && answer_is_last_run(j));

    roster_part part = {.owner = j, .drafted = whole ? add_draft(b, j) : 0};
    const float *fixed_in = data_of(s->fixed);
    block *pinned = part.drafted ? block_share(s->fixed) : NULL;
    bool secured = secure(b, &part, end, with_fixed);
    block_release(blocks, pinned);
    if (!secured) {
        draft_remove(j, part.drafted);
        return false;
    }
    end += (size_t)part.drafted;
    add_part(b, &part, s, with_fixed, fixed_in,
             (step_item){.ids = job_ids(j) + s->length,
                         .count = (int)(end - s->length),
                         .outputs = (int)(end - MIN(end, j->next_output))});
    if (answer_samples(j) && j->limit > s->page_count * PAGE_POSITIONS + 1)
        b->headroom += b->model->needs.page;
    return true;
}

static void consider(builder *b, job *j) {
    bool held_blocks = holds_blocks(j);
    if (b->closed && !j->admitted) return;
    if (!sharing_prepare(j)) return;
    bool all_run = j->state.length == job_length(j);
    if (all_run ? add_label_paths(b, j) : add_tokens(b, j)) return;
    b->closed = b->roster->crowded = true;
    if (!held_blocks && !j->in_step) job_set_aside(j);
}

void roster_build(waste_model *model, bool with_background) {
    roster *r = model->roster;
    r->count = r->tokens = 0;
    r->crowded = false;
    model->prefixes.step++;
    int64_t chosen = model->settings.step_tokens;
    builder b = {.model = model,
                 .roster = r,
                 .capacity = (int)MIN(chosen ? chosen : INT32_MAX, model->plan.step_tokens),
                 .may_draft = draft_pays(model)};
    for (job *j = model->first, *next; j; j = next) {
        next = j->next;
        bool yields = j->background && !with_background && !model->first->background;
        if (yields || !tokens_left(&b, 0) || (b.closed && !r->count)) {
            r->crowded = true;
            break;
        }
        consider(&b, j);
        if (j->ended) job_publish(j);
    }
}

// ---- After the step ----

static void advance(waste_model *model, roster_part *part, const step_item *item) {
    job *j = part->owner;
    size_t start = j->state.length, end = start + (size_t)item->count;
    j->computed += MIN(end, j->prompt_length) - MIN(start, j->prompt_length);
    j->rewound = part->confirmed < part->drafted && model->needs.fixed_state;
    if (!j->rewound) {
        j->state.length = end - (size_t)(part->drafted - part->confirmed);
        sharing_save(j, start);
        images_release(j, j->state.length);
    } else {  // back to before the draft; the next step runs the confirmed tokens again
        block *spoilt = j->state.fixed;
        j->state.fixed = part->replaced;
        part->replaced = spoilt;
    }
}

void roster_settle(waste_model *model, const waste_error *failure) {
    roster *r = model->roster;
    for (int i = 0; i < r->count; i++) {
        roster_part *part = &r->parts[i];
        job *j = part->owner;
        if (failure)
            answer_fail(j, failure);
        else if (!part->branches && j->result.finish != WASTE_FINISH_ERROR)
            advance(model, part, &r->items[i]);
        block_release(&model->blocks, part->replaced);
        sequence_clear(&model->blocks, &part->branch);
        if (i + 1 < r->count && r->parts[i + 1].owner == j) continue;
        j->in_step = false;
        model->stats.output_tokens += j->result.output_tokens - j->counted_tokens;
        j->counted_tokens = j->result.output_tokens;
        job_publish(j);
    }
    images_end_step(model);
    blocks_charge(&model->blocks, &r->borrowed_bytes, 0);
    r->count = 0;
}
