// Sequences as callers see them, for keeping outside the process.
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/numbers.h"
#include "run/budget.h"
#include "run/request.h"

// Raise this with any change to the layout or the arithmetic of a state between two releases.
enum { STATE_REVISION = 2 };

struct waste_state {
    waste_model *model;
    sequence sequence;
};

static size_t layer_row_bytes(const state_shape *shape) {
    return shape->row_floats * sizeof(float);
}

waste_state_shape waste_model_state_shape(waste_model *model) {
    static const char BUILD[] = WASTE_VERSION " " __VERSION__;
    const state_shape *shape = &model->blocks.shape;
    uint64_t tag = hash_word(hash_word(model->fingerprint, STATE_REVISION), model->settings.exact);
    tag = hash_bytes(tag, BUILD, sizeof BUILD);
    return (waste_state_shape){
        .tag = hash_bytes(tag, model->kernels->name, strlen(model->kernels->name)),
        .fixed_bytes = shape->fixed_floats * sizeof(float),
        .row_bytes = (size_t)shape->growing_layers * layer_row_bytes(shape),
    };
}

const uint64_t *waste_request_keys(const waste_request *request, size_t *count) {
    *count = request->own->prompt_length;
    return request->own->keys;
}

size_t waste_request_resident(waste_request *request) {
    job *j = request->own;
    if (!model_enter(j->model, NULL)) return 0;
    size_t length, wanted = request->source ? j->prompt_length : job_reusable(j);
    prefix *found = prefixes_find(&j->model->prefixes, j->keys, wanted, &length);
    if (found) found->last_step = j->model->prefixes.step + 1;  // the caller now counts on it
    length = MAX(length, MIN(j->state.length, j->prompt_length));
    process_leave();
    return length;
}

// Needs the lock. Takes the sequence, unless it fails.
static waste_state *wrap_sequence(waste_model *model, sequence *taken) {
    waste_state *state = malloc(sizeof *state);
    if (!state) return NULL;
    *state = (waste_state){model, *taken};
    *taken = (sequence){0};
    model->users++;
    return state;
}

waste_state *waste_request_state(waste_request *request) {
    job *j = request->own;
    if (!model_enter(j->model, NULL)) return NULL;
    waste_state *state = j->finished && j->kept.length ? wrap_sequence(j->model, &j->kept) : NULL;
    process_leave();
    return state;
}

static bool allocate_sequence(waste_model *model, size_t length, sequence *s, waste_error *error) {
    int64_t bytes = sequence_growth(&model->blocks, s, length, true);
    if (!budget_make_room(model, bytes))
        return fail(error, WASTE_NO_MEMORY, "the budget has no room for a state of %s",
                    describe_size(bytes).text);
    block *none = NULL;
    if (!sequence_grow(&model->blocks, s, length, true, &none)) return fail_memory(error);
    s->length = length;
    return true;
}

waste_state *waste_state_new(waste_request *request, size_t length, waste_error *error) {
    waste_model *model = request->task->model;
    if (request->source || length == 0 || length > request->own->prompt_length) {
        error_set(error, WASTE_INVALID, "a state is for the start of a prompt not yet submitted");
        return NULL;
    }
    if (!model_enter(model, error)) return NULL;
    sequence s = {0};
    waste_state *state = NULL;
    if (allocate_sequence(model, length, &s, error) && !(state = wrap_sequence(model, &s)))
        (void)fail_memory(error);
    sequence_clear(&model->blocks, &s);
    process_leave();
    return state;
}

// The state is also left among the prefixes, where it outlasts a job that is set aside or fails.
void waste_request_resume(waste_request *request, waste_state *state) {
    job *j = request->own;
    if (state && state->model == j->model && !request->source && model_enter(j->model, NULL)) {
        block_store *blocks = &j->model->blocks;
        const sequence *s = &state->sequence;
        size_t length = sequence_usable(blocks, s, job_reusable(j));
        if (length && sequence_share(blocks, s, length, &j->state))
            prefixes_save(&j->model->prefixes, j->keys, s, length);
        process_leave();
    }
    waste_state_free(state);
}

void waste_state_free(waste_state *state) {
    if (!state || !model_enter(state->model, NULL)) return;
    sequence_clear(&state->model->blocks, &state->sequence);
    pthread_cond_broadcast(&process.memory_moved);
    process_leave();
    waste_model_close(state->model);
    free(state);
}

size_t waste_state_length(const waste_state *state) {
    return state->sequence.length;
}

void *waste_state_fixed(waste_state *state) {
    return state->sequence.fixed ? state->sequence.fixed->data : NULL;
}

// Outside, rows are [position][layer], so that a turn only adds to what is stored.
static void copy_rows(const waste_state *state, size_t first, size_t count, char *outside,
                      bool inward) {
    const state_shape *shape = &state->model->blocks.shape;
    size_t size = layer_row_bytes(shape);
    for (size_t position = first; position < MIN(first + count, state->sequence.length); position++)
        for (int layer = 0; layer < shape->growing_layers; layer++, outside += size) {
            char *inside = (char *)sequence_row(shape, &state->sequence, layer, position);
            memcpy(inward ? inside : outside, inward ? outside : inside, size);
        }
}

void waste_state_get_rows(const waste_state *state, size_t first, size_t count, void *rows) {
    copy_rows(state, first, count, rows, false);
}

void waste_state_set_rows(waste_state *state, size_t first, size_t count, const void *rows) {
    copy_rows(state, first, count, (char *)rows, true);
}
