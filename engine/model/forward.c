// The forward pass: one step for a ragged batch of sequences.
#include <string.h>

#include "base/numbers.h"
#include "model/loaded.h"
#include "model/residual.h"

static const struct {
    activations (*mix)(step *s, layer *l, activations x);
    mixer_state (*state)(const blueprint *design, const layer_blueprint *l);
} mixers[] = {
    [MIXER_DELTA] = {mix_delta, delta_state},
    [MIXER_LATENT] = {mix_latent, latent_state},
    [MIXER_GROUPED] = {mix_grouped, grouped_state},
};

mixer_state mixer_state_of(const blueprint *design, const layer_blueprint *l) {
    return mixers[l->mixer].state(design, l);
}

static void run_mixer(step *s, layer *l, residual *stream) {
    int block = s->design->residual_block;
    read_site site = {l->vectors[V_MIXER_NORM],
                      l->vectors[V_MIXER_BLEND],
                      l->vectors[V_MIXER_BLEND_NORM],
                      .after_layer = l->index - 1,
                      .closes_block = block && l->index % block == 0,
                      .scale = 1};
    activations x = read_residual(s, stream, site);
    size_t mark = s->ws->used;
    enter_phase(s->ws, PHASE_MIXER);
    activations heads = mixers[l->design->mixer].mix(s, l, x);
    enter_phase(s->ws, PHASE_TRUNK);
    // After the last mixer, nothing more depends on the tokens that need no output.
    if (l->index == s->design->layer_count - 1)
        keep_outputs(s, stream, heads, l->matrices[M_OUTPUT].stored.layout.columns);
    projection output = {&l->matrices[M_OUTPUT], &stream->update,
                         .bias = l->vectors[V_OUTPUT_BIAS]};
    if (s->tokens) project_all(s->ws, heads, s->tokens, &output, 1);
    s->ws->used = mark;
}

static void run_feed_forward(step *s, layer *l, layer *guessed, residual *stream) {
    read_site site = {l->vectors[V_FFN_NORM], l->vectors[V_FFN_BLEND], l->vectors[V_FFN_BLEND_NORM],
                      .after_layer = -1, .scale = 1};
    activations x = read_residual(s, stream, site);
    size_t mark = s->ws->used;
    if (l->design->experts)
        feed_routed(s, l, guessed, x, stream->update);
    else
        feed_dense(s, l, x, stream->update);
    s->ws->used = mark;
}

static void place_tokens(step *s) {
    s->places = take_scratch(s->ws, s->tokens * sizeof *s->places);
    s->first_token = take_scratch(s->ws, s->item_count * sizeof *s->first_token);
    for (int i = 0, token = 0; i < s->item_count && !s->ws->failed; i++) {
        s->first_token[i] = token;
        for (int offset = 0; offset < s->items[i].count; offset++)
            s->places[token++] = (token_place){&s->items[i], s->items[i].position + offset};
    }
}

// Guessing needs the router at hand, and pays only if the layer is likely to have something to
// read.
static layer *layer_to_guess(network *net, int index) {
    if (!net->settings.lookahead || index >= net->design->layer_count) return NULL;
    layer *l = &net->layers[index];
    return l->matrices[M_ROUTER].resident.values && cache_missed_lately(net->cache, index) ? l
                                                                                           : NULL;
}

static void run_layers(network *net, step *s, residual *stream) {
    int last = s->design->layer_count - 1;
    for (int index = 0; index <= last && !s->ws->failed; index++) {
        run_mixer(s, &net->layers[index], stream);
        if (s->tokens)
            run_feed_forward(s, &net->layers[index], layer_to_guess(net, index + 1), stream);
        workspace_poll(s->ws, s->settings);
    }
    read_site site = {net->final_norm, net->final_blend, net->final_blend_norm, .after_layer = last,
                      .scale = s->design->logit_scale};
    read_residual(s, stream, site);
}

bool network_step(network *net, const step_item *items, int count, const float **hidden,
                  waste_error *error) {
    step s = {&net->ws, net->design, &net->settings, net->cache, items, .item_count = count};
    for (int i = 0; i < count; i++) s.tokens += items[i].count;
    if (s.tokens < 1 || s.tokens > net->settings.step_tokens)
        return fail(error, WASTE_INVALID, "a step takes 1 to %d tokens, not %d",
                    net->settings.step_tokens, s.tokens);
    net->hidden_bytes = 0;
    begin_pass(net, PHASE_TRUNK);
    if (net->cache) cache_age(net->cache);
    residual stream = take_residual(&s);
    place_tokens(&s);
    embed(&s, net, stream.sum);
    run_layers(net, &s, &stream);

    size_t width = s.design->width;
    for (int t = 1; t < s.tokens && !s.ws->failed; t++)
        memmove(stream.input.data + t * width, row_of(stream.input, t), width * sizeof(float));
    *hidden = stream.input.data;
    net->hidden_bytes = ROUND_UP(s.tokens * width * sizeof(float), 64);
    return end_pass(net, error);
}

// Scratch grows no faster than the tokens do, so a dry run of one token bounds it.
size_t step_scratch(const blueprint *design) {
    size_t peak = 0;
    for (int exact = 0; exact < 2; exact++) {
        workspace ws = {.failed = true, .exact = exact};
        step s = {&ws, design, &(network_settings){0}, .item_count = 1, .tokens = 1};
        residual stream = take_residual(&s);
        place_tokens(&s);
        embed(&s, NULL, stream.sum);
        for (int index = 0; index < design->layer_count; index++) {
            layer l = layer_of(design, index);
            run_mixer(&s, &l, &stream);
            run_feed_forward(&s, &l, &l, &stream);
        }
        peak = MAX(peak, ws.peak);
    }
    return peak;
}
