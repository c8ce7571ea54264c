// Looks up a layer's tensors and holds each to the shape that the forward pass will assume.
#include <stdio.h>

#include "model/families/family.h"

// Checkpoints pad a few vectors, but never by this much.
enum { MAX_PADDING = 1 << 20 };

typedef struct {
    int64_t rows, columns;
} shape;

// The widths of what a mixer computes, over all its heads.
typedef struct {
    int64_t query, key, value, output, decay;
} mixer_widths;

static mixer_widths widths_of(const blueprint *design, mixer_kind mixer) {
    const delta_spec *delta = &design->delta;
    const latent_spec *latent = &design->latent;
    const grouped_spec *grouped = &design->grouped;
    mixer_widths w = {0};
    if (mixer == MIXER_DELTA) {
        w.query = w.key = (int64_t)delta->key_heads * delta->key_width;
        w.value = w.output = (int64_t)delta->value_heads * delta->value_width;
        w.decay = (int64_t)delta->value_heads * (delta->decay_per_head ? 1 : delta->key_width);
    } else if (mixer == MIXER_LATENT) {
        w.query = (int64_t)latent->heads * (latent->plain_width + latent->rotary_width);
        w.key = (int64_t)latent->heads * latent->plain_width;
        w.value = w.output = (int64_t)latent->heads * latent->value_width;
    } else {
        w.output = (int64_t)grouped->heads * grouped->head_width;
        w.query = w.output * (grouped->gate_in_query ? 2 : 1);
        w.key = w.value = (int64_t)grouped->key_heads * grouped->head_width;
    }
    return w;
}

static shape matrix_shape(const sketch *d, matrix_role role) {
    const blueprint *design = d->design;
    const mixer_widths w = widths_of(design, d->layer->mixer);
    const int width = design->width, low_rank = design->delta.key_width;
    const shape shapes[MATRIX_ROLES] = {
        [M_QUERY] = {w.query, width},
        [M_QUERY_DOWN] = {d->query_rank, width},
        [M_QUERY_UP] = {w.query, d->query_rank},
        [M_KEY] = {w.key, width},
        [M_VALUE] = {w.value, width},
        [M_LATENT_DOWN] = {design->latent.rank + design->latent.rotary_width, width},
        [M_LATENT_UP] = {w.key + w.value, design->latent.rank},
        [M_BETA] = {design->delta.value_heads, width},
        [M_DECAY] = {w.decay, width},
        [M_DECAY_DOWN] = {low_rank, width},
        [M_DECAY_UP] = {w.decay, low_rank},
        [M_GATE] = {w.output, width},
        [M_GATE_DOWN] = {low_rank, width},
        [M_GATE_UP] = {w.output, low_rank},
        [M_OUTPUT] = {width, w.output},
        [M_ROUTER] = {design->routed.experts, width},
        [M_ROUTED_DOWN] = {design->routed.width, width},
        [M_ROUTED_UP] = {width, design->routed.width},
        [M_FFN_GATE] = {d->ffn_width, width},
        [M_FFN_UP] = {d->ffn_width, width},
        [M_FFN_DOWN] = {width, d->ffn_width},
    };
    return shapes[role];
}

static shape vector_shape(const sketch *d, vector_role role) {
    const blueprint *design = d->design;
    const routed_spec *routed = &design->routed;
    const mixer_widths w = widths_of(design, d->layer->mixer);
    const int head = design->grouped.head_width;
    const bool all_heads = design->grouped.norm_all_heads, latent = d->layer->mixer == MIXER_LATENT;
    switch (role) {
    case V_QUERY_NORM: return (shape){1, latent ? d->query_rank : all_heads ? w.output : head};
    case V_KEY_NORM: return (shape){1, all_heads ? w.key : head};
    case V_LATENT_NORM: return (shape){1, design->latent.rank};
    case V_ROUTED_NORM: return (shape){1, routed->width};
    case V_OUTPUT_NORM: return (shape){1, design->delta.value_width};
    case V_QUERY_TAPS:
    case V_KEY_TAPS: return (shape){w.key, design->delta.taps};
    case V_VALUE_TAPS: return (shape){w.value, design->delta.taps};
    case V_DECAY_LOG_RATE: return (shape){1, design->delta.value_heads};
    case V_DECAY_BIAS: return (shape){1, w.decay};
    case V_QUERY_BIAS: return (shape){1, w.query};
    case V_KEY_BIAS: return (shape){1, w.key};
    case V_VALUE_BIAS: return (shape){1, w.value};
    case V_SINKS: return (shape){1, design->grouped.heads};
    case V_ROUTER_BIAS:
    case V_RANKING_BIAS: return (shape){1, routed->experts};
    case V_EXPERT_IN_BIAS: return (shape){routed->experts, 2 * (int64_t)routed->inner_width};
    case V_EXPERT_OUT_BIAS: return (shape){routed->experts, routed->width};
    default: return (shape){1, design->width};
    }
}

static shape shape_of(const sketch *d, const binding *w) {
    return w->is_vector ? vector_shape(d, w->role) : matrix_shape(d, w->role);
}

static stored_matrix *place_of(const sketch *d, const binding *w) {
    return w->is_vector ? &d->layer->vectors[w->role] : &d->layer->matrices[w->role];
}

typedef struct {
    char text[2 * NAME_SIZE];
} tensor_name;

static tensor_name name_in_layer(const sketch *d, const char *scope, const char *name) {
    tensor_name whole;
    snprintf(whole.text, sizeof whole.text, "%slayers.%d.%s%s", d->body, d->index, scope, name);
    return whole;
}

bool layer_has(const sketch *d, const char *scope, const char *name) {
    tensor_name whole = name_in_layer(d, scope, name);
    return tensors_has(d->tensors, whole.text);
}

stored_matrix layer_matrix(sketch *d, const char *scope, const char *name, int64_t rows,
                           int64_t columns) {
    tensor_name whole = name_in_layer(d, scope, name);
    stored_matrix found;
    bool ok = fields_ok(&d->config) &&
              tensors_matrix(d->tensors, whole.text, rows, columns, &found, d->config.error);
    return ok ? found : (stored_matrix){0};
}

static stored_matrix find_vector(sketch *d, const tensor_name *name, int64_t count, int padding) {
    stored_matrix found;
    bool ok = fields_ok(&d->config) && tensors_vector(d->tensors, name->text, count,
                                                      count + padding, &found, d->config.error);
    return ok ? found : (stored_matrix){0};
}

stored_matrix body_vector(sketch *d, const char *name) {
    tensor_name whole;
    snprintf(whole.text, sizeof whole.text, "%s%s", d->body, name);
    return find_vector(d, &whole, d->design->width, 0);
}

static stored_matrix layer_vector(sketch *d, const char *scope, const binding *w, shape size) {
    tensor_name whole = name_in_layer(d, scope, w->name);
    bool taps = w->role >= V_QUERY_TAPS && w->role <= V_VALUE_TAPS;
    bool padded = taps || w->role == V_DECAY_LOG_RATE || w->role == V_DECAY_BIAS;
    stored_matrix found =
        find_vector(d, &whole, size.rows * size.columns, padded ? MAX_PADDING : 0);
    // More taps than the config gives must not pass for padding.
    if (taps && found.layout.rows >= size.rows && found.layout.columns > size.columns)
        return layer_matrix(d, scope, w->name, size.rows, size.columns);
    return found;
}

void bind_weights(sketch *d, const char *scope, const binding *weights) {
    for (const binding *w = weights; w->name; w++) {
        shape size = shape_of(d, w);
        *place_of(d, w) = w->is_vector ? layer_vector(d, scope, w, size)
                                       : layer_matrix(d, scope, w->name, size.rows, size.columns);
    }
}

void bind_fused(sketch *d, const char *scope, const char *name, const binding *parts) {
    int64_t rows = 0;
    for (const binding *w = parts; w->name; w++) rows += shape_of(d, w).rows;
    stored_matrix whole = layer_matrix(d, scope, name, rows, shape_of(d, parts).columns);
    int first = 0;
    for (const binding *w = parts; w->name; w++) {
        int count = (int)shape_of(d, w).rows;
        *place_of(d, w) = split_rows(d, &whole, first, count);
        first += count;
    }
}

stored_matrix split_rows(sketch *d, const stored_matrix *whole, int first, int count) {
    if (whole->layout.group_rows > 1 && first % whole->layout.group_rows)
        fields_fail(&d->config, WASTE_UNSUPPORTED,
                    "layer %d has FP8 blocks that span two matrices, which is not implemented",
                    d->index);
    return fields_ok(&d->config) ? stored_rows(whole, first, count) : (stored_matrix){0};
}
