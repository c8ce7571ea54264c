#include "run/model.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "run/budget.h"
#include "run/roster.h"
#include "run/scheduler.h"
#include "store/manifest.h"

bool model_enter(const waste_model *model, waste_error *error) {
    if (process_enter() == model->process_id) return true;
    process_leave();
    return error && fail(error, WASTE_INVALID,
                         "the model was opened before this process was forked; open it again, on "
                         "a new connection");
}

static void model_free(waste_model *model) {
    if (!model) return;
    free(model->hot);
    vision_blueprint_free(model->vision);
    lexicon_free(model->lexicon);
    chat_close(model->chat);
    tokenizer_close(model->tokenizer);
    files_close(model->files);
    blueprint_free(model->design);
    waste_manifest_free(model->manifest);
    pthread_cond_destroy(&model->work_posted);
    pthread_mutex_destroy(&model->lazy_lock);
    free(model);
}

static waste_model *model_new(const waste_manifest *manifest, const model_settings *settings,
                              waste_error *error) {
    waste_model *model = calloc(1, sizeof *model);
    if (!model) return (void)fail_memory(error), NULL;
    pthread_mutex_init(&model->lazy_lock, NULL);
    pthread_cond_init(&model->work_posted, NULL);
    model->settings = *settings;
    model->users = 1;
    model->prefixes.store = &model->blocks;
    if (!(model->kernels = kernels_choose(error))) goto failed;
    if (!(model->manifest = manifest_copy(manifest, error))) goto failed;
    if (!(model->design = blueprint_new(model->manifest, error))) goto failed;
    if (!needs_of(manifest, model->design, &model->settings, &model->needs, error)) goto failed;
    if (!(model->files = files_open(model->manifest, settings->direct_io, error))) goto failed;
    model->blocks.shape = state_shape_of(model->design);
    return model;
failed:
    model_free(model);
    return NULL;
}

static waste_model *share_open_model(uint64_t fingerprint, const model_settings *wanted) {
    for (waste_model *model = process.models; model; model = model->next) {
        const model_settings *has = &model->settings;
        if (model->users && model->fingerprint == fingerprint &&
            has->context == context_of(model->design, wanted) &&
            has->step_tokens == wanted->step_tokens && has->exact == wanted->exact &&
            has->verify == wanted->verify && has->direct_io == wanted->direct_io &&
            has->lookahead == wanted->lookahead) {
            model->users++;
            return model;
        }
    }
    return NULL;
}

waste_model *waste_model_open(const waste_manifest *manifest, const char *options,
                              waste_error *error) {
    model_settings settings;
    if (!settings_read(options, NULL, &settings, error)) return NULL;
    uint64_t fingerprint = manifest_fingerprint(manifest);
    int process_id = process_enter();
    waste_model *model = share_open_model(fingerprint, &settings);
    process_leave();
    if (model) return model;

    waste_model *fresh = model_new(manifest, &settings, error);
    if (!fresh) return NULL;
    fresh->process_id = process_id;
    fresh->fingerprint = fingerprint;
    process_enter();
    model = share_open_model(fingerprint, &settings);  // another thread may have been faster
    if (!model && needs_fit(&fresh->needs, process_budget(&process.settings), error)) {
        fresh->next = process.models;
        model = process.models = fresh;
        budget_make_room(model, 0);
    }
    process_leave();
    if (model != fresh) model_free(fresh);
    return model;
}

void waste_model_close(waste_model *model) {
    if (!model || !model_enter(model, NULL)) return;
    bool last = --model->users == 0;
    if (last) {
        scheduler_stop(model);
        model_unload(model);
        prefixes_clear(&model->prefixes);
        blocks_trim(&model->blocks, 0);
        waste_model **link = &process.models;
        while (*link != model) link = &(*link)->next;
        *link = model->next;
        pthread_cond_broadcast(&process.memory_moved);
    }
    process_leave();
    if (last) model_free(model);
}

// ---- What has been loaded ----

void model_read_counters(waste_model *model) {
    waste_stats now = model->unloaded_stats, *stats = &model->stats;
    if (model->net) network_add_stats(model->net, &now);
    stats->expert_hits = now.expert_hits;
    stats->expert_misses = now.expert_misses;
    stats->bytes_read = now.bytes_read;
    stats->read_wait_seconds = now.read_wait_seconds;
    stats->expert_seconds = now.expert_seconds;
    stats->trunk_seconds = now.trunk_seconds;
    stats->mixer_seconds = now.mixer_seconds;
    stats->head_seconds = now.head_seconds;
    stats->memory_bytes = model->net ? network_cache_bytes(model->net) : 0;
}

static void replace_hot_experts(waste_model *model, waste_hot_expert *experts, size_t count) {
    free(model->hot);
    model->hot = experts;
    model->hot_count = count;
}

static void note_hot_experts(waste_model *model) {
    size_t capacity = (size_t)model->design->layer_count * (size_t)model->design->routed.experts;
    waste_hot_expert *experts = model->net && capacity ? malloc(capacity * sizeof *experts) : NULL;
    size_t count = experts ? network_hot_experts(model->net, experts, capacity) : 0;
    if (count)
        replace_hot_experts(model, experts, count);
    else
        free(experts);
}

void model_unload(waste_model *model) {
    if (model->net) {
        if (model->users) note_hot_experts(model);
        network_add_stats(model->net, &model->unloaded_stats);
        network_close(model->net);
    }
    images_close_tower(model);
    roster_free(model->roster);
    crew_quit(model->team);
    model->net = NULL;
    model->roster = NULL;
    model->team = NULL;
    model->plan = (load_plan){0};
    model->cache_limit = 0;
    model->loaded = false;
    model_read_counters(model);
}

waste_stats waste_model_stats(waste_model *model) {
    waste_stats stats = {0};
    if (model_enter(model, NULL)) {
        if (!model->stepping) model_read_counters(model);
        stats = model->stats;
        stats.loaded = model->loaded;
        // The counters have the cache's real size, where the budget has its limit.
        int64_t cache = MAX(stats.memory_bytes - model->needs.network.least_cache, 0);
        stats.memory_bytes = budget_held(model) - model->cache_limit + cache;
        process_leave();
    }
    stats.kernels = model->kernels->name;
    stats.direct_io = files_are_direct(model->files);
    return stats;
}

size_t waste_model_hot_experts(waste_model *model, waste_hot_expert *experts, size_t capacity) {
    if (!model_enter(model, NULL)) return 0;
    if (!model->stepping) note_hot_experts(model);
    size_t count = MIN(capacity, model->hot_count);
    if (count) memcpy(experts, model->hot, count * sizeof *experts);
    process_leave();
    return count;
}

static bool has_expert(const blueprint *design, waste_hot_expert named) {
    return named.layer >= 0 && named.layer < design->layer_count &&
           design->layers[named.layer].experts && named.expert >= 0 &&
           named.expert < design->routed.experts;
}

// The list is only a hint, so what the model lacks is left out.
bool waste_model_warm(waste_model *model, const waste_hot_expert *experts, size_t count,
                      waste_error *error) {
    if (!model_enter(model, error)) return false;
    waste_hot_expert *valid = calloc(count + 1, sizeof *valid);
    size_t kept = 0;
    for (size_t i = 0; valid && i < count; i++)
        if (has_expert(model->design, experts[i])) valid[kept++] = experts[i];
    if (valid) replace_hot_experts(model, valid, kept);
    process_leave();
    return valid || fail_memory(error);
}
