// waste_stats: a row for each of the connection's models whose weights are loaded.
#include <string.h>

#include "core/connection.h"
#include "core/models.h"
#include "registry.h"

typedef struct {
    open_model *last;  // of the row last given
} position;

static void clear(void *state) {
    position *p = state;
    model_release(p->last);
    p->last = NULL;
}

static bool start(call *c, void *state, table_hints hints) {
    (void)hints;
    clear(state);
    return models_refresh(c);
}

// Going by name, rather than along the list, is safe if a model is detached between two rows.
static open_model *loaded_after(const call *c, const open_model *last) {
    open_model *first = NULL;
    for (open_model *model = c->connection->models; model; model = model->next) {
        bool sooner = (!last || strcmp(model->name, last->name) > 0) &&
                      (!first || strcmp(model->name, first->name) < 0);
        if (sooner && waste_model_stats(model->engine).loaded) first = model;
    }
    return first;
}

static bool next(call *c, void *state, cell *row, bool *ended) {
    position *p = state;
    open_model *model = loaded_after(c, p->last);
    *ended = !model;
    if (!model) return true;
    clear(p);
    p->last = model_retain(model);
    waste_stats s = waste_model_stats(model->engine);
    const cell columns[] = {
        cell_string(model->name),      cell_string(s.kernels),
        cell_integer(s.direct_io),     cell_integer(s.memory_bytes),
        cell_integer(s.prompt_tokens), cell_integer(s.cached_tokens),
        cell_integer(s.output_tokens), cell_integer(s.expert_hits),
        cell_integer(s.expert_misses), cell_integer(s.bytes_read),
        cell_integer(s.steps),         cell_real(s.load_seconds),
        cell_real(s.busy_seconds),     cell_real(s.read_wait_seconds),
        cell_real(s.expert_seconds),   cell_real(s.trunk_seconds),
        cell_real(s.mixer_seconds),    cell_real(s.head_seconds),
        cell_real(s.sampling_seconds),
    };
    memcpy(row, columns, sizeof columns);
    return true;
}

const table_spec stats_table = {
    .name = "waste_stats",
    .columns = "model, kernels, direct_io, memory_bytes, prompt_tokens, cached_tokens, "
               "output_tokens, expert_hits, expert_misses, bytes_read, steps, load_seconds, "
               "busy_seconds, read_wait_seconds, expert_seconds, trunk_seconds, mixer_seconds, "
               "head_seconds, sampling_seconds",
    .state_size = sizeof(position),
    .start = start,
    .next = next,
    .clear = clear,
};
