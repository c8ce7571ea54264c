#include "run/sampling.h"

#include <float.h>
#include <math.h>
#include <string.h>

bool filters_apply(const sampling_filters *filters, double temperature) {
    return temperature > 0 && (filters->top_k || filters->top_p < 1 || filters->min_p > 0);
}

bool all_finite(const float *values, int count) {
    int finite = 1;
    for (int i = 0; i < count; i++) finite &= fabsf(values[i]) <= FLT_MAX;
    return finite;
}

// The largest weight such that those at or above it reach `goal`, by number or by mass. Floats
// that are not negative order as their bits do, so three histograms find it without sorting.
static float find_threshold(const float *weights, int count, double goal, bool by_mass) {
    enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };
    uint64_t found = 0;
    for (int shift = 2 * DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
        double histogram[DIGITS] = {0};
        for (int i = 0; i < count; i++) {
            uint32_t bits;
            memcpy(&bits, &weights[i], sizeof bits);
            if ((uint64_t)bits >> shift >> DIGIT_BITS == found)
                histogram[bits >> shift & (DIGITS - 1)] += by_mass ? weights[i] : 1;
        }
        int digit = DIGITS - 1;
        for (; digit > 0 && (histogram[digit] < goal || histogram[digit] == 0); digit--)
            goal -= histogram[digit];
        found = found << DIGIT_BITS | (uint64_t)digit;
    }
    float threshold;
    memcpy(&threshold, &(uint32_t){(uint32_t)found}, sizeof threshold);
    return threshold;
}

static double mass_from(const float *weights, int count, float threshold) {
    double mass = 0;
    for (int i = 0; i < count; i++)
        if (weights[i] >= threshold) mass += weights[i];
    return mass;
}

int32_t sample_filtered(const kernel_set *kernels, const pick_rule *rule,
                        const sampling_filters *filters, float *logits, float *weights, int count) {
    for (int i = 0; rule->allowed && i < count; i++)
        if (!mask_allows(rule->allowed, i)) logits[i] = -INFINITY;
    float largest = kernels->largest(logits, count);
    if (largest == -INFINITY) return -1;
    double mass = kernels->exponentials(logits, count, largest, 1 / rule->temperature, weights);

    float threshold = 0;
    if (filters->top_k && filters->top_k < count) {
        threshold = find_threshold(weights, count, (double)filters->top_k, false);
        if (filters->top_p < 1) mass = mass_from(weights, count, threshold);
    }
    if (filters->top_p < 1)
        threshold = fmaxf(threshold, find_threshold(weights, count, filters->top_p * mass, true));
    threshold = fmaxf(threshold, (float)filters->min_p * kernels->largest(weights, count));
    for (int i = 0; i < count; i++) logits[i] = weights[i] >= threshold ? logits[i] : -INFINITY;
    return kernels->pick(rule, logits, 0, count).id;
}

double log_probability(const kernel_set *kernels, const float *logits, float *weights, int count,
                       int32_t id) {
    float largest = kernels->largest(logits, count);
    double sum = kernels->exponentials(logits, count, largest, 1, weights);
    return (double)logits[id] - largest - log(sum);
}
