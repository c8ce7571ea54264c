// The gated activations of a feed-forward layer: act(gate, up).
#pragma once

typedef enum {
    ACTIVATION_SILU,     // silu(gate) · up
    ACTIVATION_SITU,     // a·tanh(gate/a) · σ(gate) · b·tanh(up/b); plain `up` when b is 0
    ACTIVATION_CLAMPED,  // g·σ(a·g) · (u + 1), with g = min(gate, b) and u = up clamped to ±b
} activation_kind;

typedef struct {
    activation_kind kind;
    float a, b;
} activation;
