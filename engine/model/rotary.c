#include "model/rotary.h"

#include <math.h>

void rotation_at(const rotary_spec *spec, int position, rotation *turn) {
    for (int j = 0; j < spec->pairs; j++) {
        float angle = (float)position * spec->frequencies[j];
        turn->cosines[j] = spec->magnitude * cosf(angle);
        turn->sines[j] = spec->magnitude * sinf(angle);
    }
}

void rotate(const kernel_set *k, const rotary_spec *spec, const rotation *turn, float *head) {
    if (!spec->adjacent) {
        k->turn_pairs(turn->cosines, turn->sines, spec->pairs, head, head + spec->pairs);
        return;
    }
    float evens[MAX_HEAD_WIDTH / 2], odds[MAX_HEAD_WIDTH / 2];
    for (int j = 0; j < spec->pairs; j++) evens[j] = head[2 * j], odds[j] = head[2 * j + 1];
    k->turn_pairs(turn->cosines, turn->sines, spec->pairs, evens, odds);
    for (int j = 0; j < spec->pairs; j++) head[2 * j] = evens[j], head[2 * j + 1] = odds[j];
}
