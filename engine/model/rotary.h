// Rotary positions.
#pragma once

#include "kernels/kernels.h"
#include "model/blueprint.h"

typedef struct {
    float cosines[MAX_HEAD_WIDTH / 2], sines[MAX_HEAD_WIDTH / 2];
} rotation;

void rotation_at(const rotary_spec *spec, int position, rotation *turn);
// Turns the first 2 · pairs values of one head.
void rotate(const kernel_set *k, const rotary_spec *spec, const rotation *turn, float *head);
