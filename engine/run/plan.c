#include "run/plan.h"

#include <inttypes.h>

#include "base/numbers.h"
#include "run/outputs.h"
#include "run/prefixes.h"
#include "run/process.h"
#include "store/manifest.h"

enum {
    DEFAULT_CONTEXT = 32768,
    TOKENIZER_BYTES_PER_ID = 256,  // with the index that grammars search
    FAIR_BATCH = 16,
    // A step reads and decodes each weight once for all its tokens, so the dearer that is, the
    // larger the step should be. Even the first size takes 512 tokens with a chat format's around.
    DENSE_STEP_TOKENS = 640,
    ROUTED_STEP_TOKENS = 1024,
    STREAMING_STEP_TOKENS = 4096,
};

int64_t context_of(const blueprint *design, const model_settings *settings) {
    return settings->context ? settings->context : MIN(design->context, DEFAULT_CONTEXT);
}

static int64_t manifest_bytes(const waste_manifest *manifest, const blueprint *design) {
    size_t per_layer =
        sizeof(layer_blueprint) + (size_t)design->routed.experts * sizeof(stored_expert);
    return (int64_t)(manifest_memory(manifest) + (size_t)design->layer_count * per_layer);
}

static int64_t working_bytes(const blueprint *design, int64_t context) {
    enum { STACKS_AND_SLACK = 12 << 20, REQUEST_BYTES_PER_TOKEN = 64 };
    return STACKS_AND_SLACK + REQUEST_SLACK + context * REQUEST_BYTES_PER_TOKEN +
           prefixes_overhead(context) + outputs_memory(design);
}

bool needs_of(const waste_manifest *manifest, const blueprint *design, model_settings *settings,
              model_needs *needs, waste_error *error) {
    settings->context = context_of(design, settings);
    if (settings->context > design->context)
        return fail(error, WASTE_INVALID,
                    "option \"context\" must be at most this model's %" PRId64 ", not %" PRId64,
                    design->context, settings->context);
    state_shape shape = state_shape_of(design);
    *needs = (model_needs){
        .manifest = manifest_bytes(manifest, design),
        .tokenizer = (int64_t)design->vocabulary * TOKENIZER_BYTES_PER_ID,
        .network = network_needs_of(design),
        .working = working_bytes(design, settings->context),
        .fixed_state = block_bytes(&shape, BLOCK_FIXED),
        .page = block_bytes(&shape, BLOCK_PAGE),
        .chosen_step_tokens = settings->step_tokens,
    };
    // Scoring labels branches off the prompt, into up to two pages of its own.
    int64_t pages = DIVIDE_UP(settings->context, PAGE_POSITIONS) + 1;
    needs->sequence = needs->fixed_state * (shape.may_discard ? 1 : 2) + pages * needs->page;
    return true;
}

int64_t needs_when_open(const model_needs *needs) {
    return needs->manifest + needs->tokenizer;
}

int64_t needs_in_reserve(const model_needs *needs) {
    return needs->sequence + needs->images;
}

int64_t needs_for_experts(const model_needs *needs) {
    return MAX(needs->network.full_cache - needs->network.least_cache, 0);
}

int64_t needs_floor(const model_needs *needs) {
    return needs_when_open(needs) + plan_load(needs, 0).bytes + needs_in_reserve(needs);
}

bool needs_fit(const model_needs *needs, int64_t budget, waste_error *error) {
    return needs_floor(needs) <= budget ||
           fail(error, WASTE_NO_MEMORY,
                "the budget of %s is below the model's floor of %s; raise \"budget\" or lower "
                "\"context\"",
                describe_size(budget).text, describe_size(needs_floor(needs)).text);
}

bool plan_holds_experts(const model_needs *needs, int64_t elastic) {
    int64_t batch = FAIR_BATCH * (needs->fixed_state + 2 * needs->page);
    return elastic - needs_for_experts(needs) >= MAX(needs_in_reserve(needs), batch) ||
           needs_for_experts(needs) == 0;
}

int64_t needs_per_token(const model_needs *needs) {
    return needs->network.per_token + STEP_BYTES_PER_TOKEN;
}

// Enlarges the step toward `tokens` as far as `limit` pays for, and gives the cost.
static int64_t widen_step(const model_needs *needs, load_plan *plan, int64_t tokens,
                          int64_t limit) {
    if (needs->chosen_step_tokens) tokens = needs->chosen_step_tokens;
    int64_t added = MAX(MIN(tokens - plan->step_tokens, limit / needs_per_token(needs)), 0);
    plan->step_tokens += (int)added;
    return added * needs_per_token(needs);
}

// Memory goes to a second fixed state, without which no prefix or turn can be saved; then to a step
// that takes an ordinary prompt whole; then to the trunk. What is left is shared between the expert
// cache, sequences and larger steps as the work goes.
load_plan plan_load(const model_needs *needs, int64_t room) {
    const network_needs *net = &needs->network;
    load_plan plan = {.step_tokens = LEAST_STEP_TOKENS};
    int64_t dense_least = MIN(net->ring, net->trunk);
    int64_t least = net->base + dense_least + net->least_cache + needs->working +
                    plan.step_tokens * needs_per_token(needs);
    int64_t given = MAX(room - least - needs_in_reserve(needs) - needs->fixed_state, 0);
    int64_t spare = given;

    spare -= widen_step(needs, &plan, DENSE_STEP_TOKENS, spare / 2);
    bool whole_trunk = spare + dense_least >= net->trunk;
    plan.trunk = whole_trunk ? net->trunk : spare;
    spare -= whole_trunk ? net->trunk - dense_least : spare;
    int64_t elastic = spare + needs_in_reserve(needs);
    bool streams = !whole_trunk || !plan_holds_experts(needs, elastic);
    if (!streams && net->expert)
        spare -=
            widen_step(needs, &plan, ROUTED_STEP_TOKENS, (spare - needs_for_experts(needs)) / 4);
    plan.own_tokens = plan.step_tokens;
    plan.bytes = least + given - spare;
    if (streams) widen_step(needs, &plan, STREAMING_STEP_TOKENS, elastic / 2);
    return plan;
}

static json_t *describe_plan(const model_needs *needs, int64_t context, int64_t budget) {
    const network_needs *net = &needs->network;
    load_plan plan = plan_load(needs, budget - needs_when_open(needs));
    int64_t spare = budget - needs_when_open(needs) - plan.bytes - needs->sequence;
    int64_t saved_state = MAX(MIN(spare, needs->fixed_state), 0);
    spare -= saved_state;
    const struct {
        const char *name;
        int64_t value;
    } figures[] = {
        {"budget_bytes", budget},
        {"floor_bytes", needs_floor(needs)},
        {"context", context},
        {"step_tokens", plan.step_tokens},
        // The uses, which add up to the floor at the least and otherwise to the budget at most.
        {"manifest_bytes", needs->manifest},
        {"tokenizer_bytes", needs->tokenizer},
        {"base_bytes", net->base + needs->working},
        {"trunk_bytes", plan.trunk},
        {"ring_bytes", plan.trunk < net->trunk ? net->ring : 0},
        {"scratch_bytes", plan.own_tokens * needs_per_token(needs)},
        {"state_bytes", needs->sequence + saved_state},
        {"cache_bytes", net->least_cache + MAX(MIN(spare, needs_for_experts(needs)), 0)},
        // What the trunk and the cache would take with memory to spare.
        {"full_trunk_bytes", net->trunk},
        {"full_cache_bytes", net->full_cache},
    };
    json_t *object = json_pack("{sb}", "fits", needs_floor(needs) <= budget);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        if (json_object_set_new(object, figures[i].name, json_integer(figures[i].value))) {
            json_decref(object);
            return NULL;
        }
    return object;
}

char *waste_plan(const waste_manifest *manifest, const char *options, waste_error *error) {
    model_settings settings;
    process_enter();
    process_settings of_process = process.settings;
    bool ok = settings_read(options, &of_process, &settings, error);
    int64_t budget = process_budget(&of_process);
    process_leave();

    model_needs needs;
    blueprint *design = ok ? blueprint_new(manifest, error) : NULL;
    ok = design && needs_of(manifest, design, &settings, &needs, error);
    blueprint_free(design);
    return ok ? json_finish(describe_plan(&needs, settings.context, budget), error) : NULL;
}
