#include "run/budget.h"

#include <string.h>

#include "base/numbers.h"

// A model idle for longer is unloaded for the sake of another's expert cache.
static const double DORMANT_SECONDS = 30;

static int64_t blocks_held(const waste_model *model) {
    return model->blocks.used_bytes + model->blocks.spare_bytes;
}

int64_t budget_held(const waste_model *model) {
    return needs_when_open(&model->needs) + (model->loaded ? model->plan.bytes : 0) +
           model->cache_limit + blocks_held(model);
}

static int64_t unheld(void) {
    int64_t bytes = process_budget(&process.settings);
    for (waste_model *model = process.models; model; model = model->next)
        bytes -= budget_held(model);
    return bytes;
}

static void limit_cache(waste_model *model, int64_t bytes) {
    bytes = MAX(MIN(bytes, needs_for_experts(&model->needs)), 0);
    if (bytes == model->cache_limit || !model->net) return;
    model->cache_limit = bytes;
    network_limit_cache(model->net, model->needs.network.least_cache + bytes);
}

// ---- Taking back from idle models ----

// In order of how much it costs to lose them.
typedef enum { TAKE_UNUSED, TAKE_DORMANT, TAKE_CACHES, TAKE_PREFIXES, TAKE_WEIGHTS } severity;

static void take_from(waste_model *model, severity what, int64_t wanted) {
    switch (what) {
    case TAKE_UNUSED:
        blocks_trim(&model->blocks, 0);
        if (!model->net) break;
        int64_t filled = network_cache_bytes(model->net) - model->needs.network.least_cache;
        limit_cache(model, MIN(model->cache_limit, filled));
        break;
    case TAKE_DORMANT:
        if (clock_seconds() - model->idle_since > DORMANT_SECONDS) model_unload(model);
        break;
    case TAKE_CACHES: limit_cache(model, model->cache_limit - (wanted - unheld())); break;
    case TAKE_PREFIXES:
        while (unheld() < wanted && prefixes_evict(&model->prefixes, true))
            blocks_trim(&model->blocks, 0);
        break;
    case TAKE_WEIGHTS: model_unload(model); break;
    }
}

// Stops once `wanted` bytes are free. The weights of `favoured` stay.
static bool take_back(int64_t wanted, severity worst, const waste_model *favoured) {
    for (severity what = TAKE_UNUSED; what <= worst; what++) {
        bool unloads = what == TAKE_DORMANT || what == TAKE_WEIGHTS;
        for (waste_model *model = process.models; model; model = model->next) {
            if (unheld() >= wanted) return true;
            if (!model->active && !(unloads && model == favoured)) take_from(model, what, wanted);
        }
    }
    return unheld() >= wanted;
}

static bool memory_is_owed(void) {
    bool owed = false;
    for (waste_model *model = process.models; model; model = model->next)
        owed |= model->owes_memory;
    return owed;
}

bool budget_make_room(const waste_model *model, int64_t bytes) {
    if (take_back(bytes, TAKE_PREFIXES, model)) return true;
    process.awaited_bytes += bytes;
    for (waste_model *other = process.models; other; other = other->next)
        other->owes_memory = other->active;
    while (unheld() < bytes && memory_is_owed())
        pthread_cond_wait(&process.memory_moved, &process.lock.mutex);
    process.awaited_bytes -= bytes;
    return take_back(bytes, TAKE_WEIGHTS, model);
}

static void settle_debt(waste_model *model) {
    model->owes_memory = false;
    pthread_cond_broadcast(&process.memory_moved);
}

void budget_withdraw(waste_model *model) {
    if (!model->active) return;
    model->active = false;
    model->idle_since = clock_seconds();
    if (!model->loaded) model->plan = (load_plan){0};
    settle_debt(model);
}

// ---- Sharing among active models ----

// The budget as one model sees it.
typedef struct {
    int64_t room;            // what is left by being open, for all models
    int64_t claims, floors;  // of the other active models
    int64_t requests;        // beyond the slack, of all models
    int rivals;
    bool rival_stepping;
} survey;

static int64_t running_floor(const model_needs *needs) {
    return needs_floor(needs) - needs_when_open(needs);
}

static int64_t claim_of(const waste_model *model) {
    return model->plan.bytes + needs_in_reserve(&model->needs);
}

static survey survey_for(const waste_model *self) {
    survey s = {.room = process_budget(&process.settings)};
    for (waste_model *model = process.models; model; model = model->next) {
        s.room -= needs_when_open(&model->needs);
        s.requests += MAX(model->request_bytes - REQUEST_SLACK, 0);
        if (model == self || !model->active) continue;
        s.claims += claim_of(model);
        s.floors += running_floor(&model->needs);
        s.rivals++;
        s.rival_stepping |= model->stepping;
    }
    return s;
}

// What it could use beyond its reserve, if it grew by another reserve in this step.
static int64_t appetite_of(const waste_model *model) {
    return model->blocks.used_bytes + needs_for_experts(&model->needs);
}

// Each active model is due its reserve and an equal part of the rest, or as much as it can use.
static int64_t share_of(const waste_model *self, const survey *s) {
    int64_t spare = s->room - s->claims - claim_of(self) - s->requests - process.awaited_bytes;
    int64_t left = MAX(spare, 0), part = left / (s->rivals + 1);
    for (waste_model *model = process.models; model; model = model->next)
        if (model != self && model->active) left -= MIN(part, appetite_of(model));
    return needs_in_reserve(&self->needs) + left;
}

static bool should_reload(const waste_model *model, const load_plan *best, const survey *s) {
    const load_plan *now = &model->plan;
    if (model->team && model->team != process.crew) return true;
    if (claim_of(model) > s->room - s->claims) return best->bytes < now->bytes;
    if (model->active || s->rivals) return false;
    int64_t whole = model->needs.network.trunk;
    bool more_trunk = now->trunk < whole && best->trunk >= MIN(now->trunk + whole / 16, whole);
    return more_trunk || best->step_tokens >= 2 * now->step_tokens ||
           best->own_tokens >= 2 * now->own_tokens || 2 * best->own_tokens <= now->own_tokens;
}

// What the model would have for blocks and cache if it took all that is free.
static int64_t within_reach(const waste_model *model) {
    return unheld() + budget_held(model) - needs_when_open(&model->needs) - model->plan.bytes;
}

static void reach_for(const waste_model *model, int64_t bytes, severity worst) {
    take_back(bytes - within_reach(model) + unheld(), worst, model);
}

bool budget_streams(const waste_model *model) {
    return !plan_holds_experts(&model->needs, model->allowance);
}

// Blocks win over the expert cache, since a larger batch saves more reads than a larger cache;
// but not when every expert fits. Prefixes may never be used, so they get only a part.
static void set_allowance(waste_model *model, int64_t allowance) {
    const model_needs *needs = &model->needs;
    model->allowance = allowance;
    bool resident = !budget_streams(model);
    model->blocks.limit = allowance - (resident ? needs_for_experts(needs) : 0);
    int64_t for_prefixes = model->blocks.limit / (resident ? 2 : 8);
    while (MIN(prefixes_bytes(&model->prefixes), model->blocks.used_bytes) > for_prefixes &&
           prefixes_evict(&model->prefixes, false)) {
    }
}

claim_status budget_claim(waste_model *model, waste_error *error) {
    const model_needs *needs = &model->needs;
    survey s = survey_for(model);
    if (running_floor(needs) > s.room - s.floors) {
        if (!needs_fit(needs, s.room + needs_when_open(needs), error)) {
            error_prefix(error, "after what other open models take");
            return CLAIM_REFUSED;
        }
        // It cannot run beside those that are running, so it waits its turn, holding nothing.
        model_unload(model);
        set_allowance(model, 0);
        budget_withdraw(model);
        return CLAIM_LATER;
    }
    load_plan best = plan_load(needs, s.room - s.claims);
    if (model->loaded && should_reload(model, &best, &s)) model_unload(model);
    if (!model->loaded) model->plan = best;
    model->active = true;

    int64_t reserve = needs_in_reserve(needs), share = share_of(model, &s);
    reach_for(model, MIN(share, reserve + appetite_of(model)), TAKE_CACHES);
    reach_for(model, reserve, TAKE_WEIGHTS);
    int64_t allowance = MIN(share, within_reach(model));
    if (allowance < 0 && !s.rivals) {
        error_set(error, WASTE_NO_MEMORY, "the budget is taken by states that callers still hold");
        return CLAIM_REFUSED;
    }
    // A rival gives up what it has too much of when its step ends.
    bool waits = allowance < 0 || (allowance < reserve && s.rival_stepping);
    set_allowance(model, waits ? share : allowance);
    if (waits && model->owes_memory) settle_debt(model);
    return waits ? CLAIM_LATER : CLAIM_GRANTED;
}

void budget_make_way(waste_model *model, int64_t bytes) {
    block_store *blocks = &model->blocks;
    blocks_trim(blocks, blocks->limit - blocks->used_bytes);
    int64_t most = MIN(blocks_held(model) + bytes, blocks->limit);
    limit_cache(model, MIN(model->cache_limit, model->allowance - most));
}

void budget_fill_cache(waste_model *model, bool crowded) {
    const model_needs *needs = &model->needs;
    block_store *blocks = &model->blocks;
    // Spare blocks stay if the cache has no use for their memory, or the next job will.
    int64_t room = blocks->limit - blocks->used_bytes;
    int64_t unwanted = model->allowance - blocks->used_bytes - needs_for_experts(needs);
    int64_t next_job = needs->fixed_state + 4 * needs->page;
    blocks_trim(blocks, crowded ? room : MIN(room, MAX(unwanted, next_job)));
    limit_cache(model, model->allowance - blocks_held(model));
    if (model->owes_memory || process.models->next) settle_debt(model);
}

// ---- Settings ----

static char *describe_settings(waste_error *error) {
    const process_settings *settings = &process.settings;
    json_t *cpus = settings->cpu_count ? json_array() : json_null();
    bool whole = true;
    for (int i = 0; i < settings->cpu_count; i++)
        whole &= json_array_append_new(cpus, json_integer(settings->cpus[i])) == 0;
    json_t *object = json_pack("{sI si sO}", "budget", (json_int_t)process_budget(settings),
                               "threads", process_threads(settings), "cpus", whole ? cpus : NULL);
    json_decref(cpus);
    return json_finish(object, error);
}

static bool apply_settings(const process_settings *wanted, waste_error *error) {
    const process_settings *now = &process.settings;
    for (waste_model *model = process.models; model; model = model->next) {
        if (!needs_fit(&model->needs, process_budget(wanted), error))
            return fail_within(error, "%s", model->manifest->path);
    }
    if (process_threads(wanted) != process_threads(now) || wanted->cpu_count != now->cpu_count ||
        memcmp(wanted->cpus, now->cpus, (size_t)now->cpu_count * sizeof *now->cpus) != 0)
        process.crew = NULL;
    process.settings = *wanted;
    take_back(0, TAKE_WEIGHTS, NULL);
    pthread_cond_broadcast(&process.memory_moved);
    return true;
}

char *waste_configure(const char *options, waste_error *error) {
    process_enter();
    process_settings wanted = process.settings;
    bool ok = settings_read(options, &wanted, NULL, error) && apply_settings(&wanted, error);
    char *text = ok ? describe_settings(error) : NULL;
    process_leave();
    return text;
}
