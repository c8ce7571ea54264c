// Chooses each token's experts.
#pragma once

#include "model/step.h"

// [token][rank], best first.
typedef struct {
    int *experts;
    float *weights;
} routing;

routing route(step *s, layer *l, activations x, int tokens);
