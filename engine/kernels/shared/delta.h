// The gated delta rule, for one head with state S [key channel][value channel]:
//
//     S̃ = diag(decay)·S      u = β·(v − S̃ᵀk)      S = S̃ + k·uᵀ      o = Sᵀq = S̃ᵀq + ⟨k, q⟩·u
//
// Value channels are independent, so the state is kept as strips of them, and one strip stays in
// the first-level cache while it takes every token.
#pragma once

#include "kernels/shared/vectors.h"

enum { STRIP_VECTORS = 4, STRIP = STRIP_VECTORS * LANES, MAX_KEY_WIDTH = 256 };

static void delta_strip(const delta_tokens *d, int token, int column, const float *before,
                        float *after) {
    size_t at = token * d->stride;
    const float *q = d->queries + at, *k = d->keys + at, *decays = d->decays + at;
    float decayed_q[MAX_KEY_WIDTH], decayed_k[MAX_KEY_WIDTH];
    int width = d->key_width;
    scale(q, decays, 1, width, decayed_q);
    scale(k, decays, 1, width, decayed_k);

    vfloat recalled[STRIP_VECTORS] = {0}, read[STRIP_VECTORS] = {0}, update[STRIP_VECTORS];
    for (int i = 0; i < width; i++) {
        UNROLL
        for (int v = 0; v < STRIP_VECTORS; v++) {
            vfloat s = load(before + i * STRIP + v * LANES);
            recalled[v] = multiply_add(s, splat(decayed_k[i]), recalled[v]);
            read[v] = multiply_add(s, splat(decayed_q[i]), read[v]);
        }
    }
    vfloat overlap = splat(dot(k, q, width));
    UNROLL
    for (int v = 0; v < STRIP_VECTORS; v++) {
        int left = MAX(d->value_width - column - v * LANES, 0);
        update[v] = d->betas[token] * (AT(d->values + at, column + v * LANES) - recalled[v]);
        store(d->outputs + at + column + v * LANES, multiply_add(overlap, update[v], read[v]));
    }
    for (int i = 0; i < width; i++) {
        vfloat key = splat(k[i]), kept = splat(decays[i]);
        UNROLL
        for (int v = 0; v < STRIP_VECTORS; v++) {
            int place = i * STRIP + v * LANES;
            store(after + place, multiply_add(key, update[v], load(before + place) * kept));
        }
    }
}

static void delta_rule(const delta_tokens *tokens, const float *before, float *after) {
    for (int column = 0; column < ROUND_UP(tokens->value_width, 64); column += STRIP) {
        size_t strip = (size_t)column * tokens->key_width;
        for (int t = 0; t < tokens->count; t++)
            delta_strip(tokens, t, column, (t == 0 ? before : after) + strip, after + strip);
    }
}
