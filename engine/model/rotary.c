#include "model/rotary.h"

#include <math.h>

void rotation_at(const rotary_spec *spec, int position, rotation *turn) {
    for (int j = 0; j < spec->pairs; j++) {
        float angle = (float)position * spec->frequencies[j];
        turn->cosines[j] = spec->magnitude * cosf(angle);
        turn->sines[j] = spec->magnitude * sinf(angle);
    }
}

void rotate(const rotary_spec *spec, const rotation *turn, float *head) {
    int pitch = spec->adjacent ? 2 : 1, partner = spec->adjacent ? 1 : spec->pairs;
    for (int j = 0; j < spec->pairs; j++, head += pitch) {
        float a = head[0], b = head[partner];
        head[0] = a * turn->cosines[j] - b * turn->sines[j];
        head[partner] = a * turn->sines[j] + b * turn->cosines[j];
    }
}
