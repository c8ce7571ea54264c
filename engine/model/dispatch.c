#include "model/dispatch.h"

#include <string.h>

#include "base/numbers.h"

enum {
    READ_WINDOW = 48,  // experts being read or waiting their turn; each displaces a cached one
    WAVE_COST = 128,   // per thread; reads are topped up only between waves
};

static int key_of(const dispatch *d, int layer_index, int expert) {
    return layer_index * d->s->design->routed.experts + expert;
}

static int job_count(const dispatch *d, int expert) {
    return d->first_job[expert + 1] - d->first_job[expert];
}

static void group_by_expert(dispatch *d, const routing *chosen) {
    const routed_spec *spec = &d->s->design->routed;
    int jobs = d->s->tokens * spec->chosen, *first = d->first_job;
    memset(first, 0, (spec->experts + 1) * sizeof *first);
    for (int i = 0; i < jobs; i++) first[chosen->experts[i]]++;
    for (int e = 1; e <= spec->experts; e++) first[e] += first[e - 1];
    for (int i = jobs - 1; i >= 0; i--) {
        d->job_of[i] = --first[chosen->experts[i]];
        d->job_tokens[d->job_of[i]] = i / spec->chosen;
    }
}

static bool claim(dispatch *d, int expert, expert_list *list) {
    float share = (float)job_count(d, expert) / (float)d->s->tokens;
    if (!cache_claim(d->s->cache, key_of(d, d->l->index, expert), share)) return false;
    list->experts[list->count++] = expert;
    return true;
}

static void top_up_reads(dispatch *d) {
    while (d->unread.count && d->reading.count < READ_WINDOW &&
           claim(d, d->unread.experts[d->unread.count - 1], &d->reading))
        d->unread.count--;
    if (d->unread.count) return;
    while (d->guesses.count &&
           cache_guess(d->s->cache,
                       key_of(d, d->guessed_layer, d->guesses.experts[d->guesses.count - 1])))
        d->guesses.count--;
}

void dispatch_start(dispatch *d, step *s, const layer *l, const routing *chosen) {
    size_t jobs = (size_t)s->tokens * s->design->routed.chosen;
    d->s = s, d->l = l;
    d->unread.count = d->reading.count = d->cached.count = d->guesses.count = 0;
    d->job_tokens = take_scratch(s->ws, jobs * sizeof *d->job_tokens);
    d->job_of = take_scratch(s->ws, jobs * sizeof *d->job_of);
    if (s->ws->failed) return;
    group_by_expert(d, chosen);
    // What is cached is claimed first, so that no read evicts it.
    for (int e = s->design->routed.experts - 1; e >= 0; e--)
        if (job_count(d, e) &&
            !(cache_has(s->cache, key_of(d, l->index, e)) && claim(d, e, &d->cached)))
            d->unread.experts[d->unread.count++] = e;
    cache_drop_guesses(s->cache);
    top_up_reads(d);
}

// The list is used from its end, so it ends with the tokens' first choices.
void dispatch_guess(dispatch *d, const layer *later, const routing *guessed, int tokens) {
    if (d->s->ws->failed) return;
    const routed_spec *spec = &d->s->design->routed;
    int trusted = DIVIDE_UP(3 * spec->chosen, 4);
    uint8_t best_rank[MAX_EXPERTS];
    for (int e = 0; e < spec->experts; e++) best_rank[e] = trusted;
    for (int i = 0; i < tokens * spec->chosen; i++)
        best_rank[guessed->experts[i]] = MIN(best_rank[guessed->experts[i]], i % spec->chosen);
    for (int rank = trusted - 1; rank >= 0; rank--)
        for (int e = 0; e < spec->experts; e++)
            if (best_rank[e] == rank) d->guesses.experts[d->guesses.count++] = e;
    d->guessed_layer = later->index;
    top_up_reads(d);
}

typedef struct {
    wave_member members[MAX_WAVE];
    int count, cost_left;
} wave_list;

// Moves experts that have arrived from the list to the wave, while it has room.
static void board(dispatch *d, expert_list *list, wave_list *wave) {
    int kept = 0;
    for (int i = 0; i < list->count; i++) {
        int expert = list->experts[i], key = key_of(d, d->l->index, expert);
        if (wave->count == MAX_WAVE || wave->cost_left <= 0 || !cache_ready(d->s->cache, key)) {
            list->experts[kept++] = expert;
            continue;
        }
        wave_member *member = &wave->members[wave->count++];
        *member = (wave_member){
            .expert = expert, .first_job = d->first_job[expert], .job_count = job_count(d, expert)};
        wave->cost_left -= expert_cost(member->job_count);
        waste_error error;
        if (!cache_matrices(d->s->cache, key, member->matrices, &error))
            workspace_fail(d->s->ws, &error);
    }
    list->count = kept;
}

static void release_all(dispatch *d, const expert_list *list) {
    for (int i = 0; i < list->count; i++)
        cache_release(d->s->cache, key_of(d, d->l->index, list->experts[i]));
}

static void await_disk(dispatch *d, uint64_t mark) {
    waste_error error;
    phase outer = enter_phase(d->s->ws, PHASE_READ_WAIT);
    if (d->reading.count + d->cached.count > 0)
        cache_await_progress(d->s->cache, mark);
    else if (!cache_make_room(d->s->cache, &error))
        workspace_fail(d->s->ws, &error);
    enter_phase(d->s->ws, outer);
}

void dispatch_finish(dispatch *d, const expert_jobs *jobs) {
    workspace *ws = d->s->ws;
    expert_cache *cache = d->s->cache;
    while (!ws->failed && d->unread.count + d->reading.count + d->cached.count > 0) {
        uint64_t mark = cache_progress(cache);
        wave_list wave;
        wave.count = 0, wave.cost_left = WAVE_COST * pool_threads(ws->workers);
        board(d, &d->reading, &wave);  // first, since their slots let the next reads start
        board(d, &d->cached, &wave);
        if (wave.count)
            run_wave(d->s, d->l, jobs, wave.members, wave.count);
        else
            await_disk(d, mark);
        for (int i = 0; i < wave.count; i++)
            cache_release(cache, key_of(d, d->l->index, wave.members[i].expert));
        top_up_reads(d);
    }
    release_all(d, &d->reading);
    release_all(d, &d->cached);
}
