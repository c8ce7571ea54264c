// The kernels over one run of floats. kernels.h says what each computes.
#pragma once

#include "kernels/shared/functions.h"

// Inside the loop, AT() loads and PUT() stores the vector at `i`, however few floats are left.
#define EACH_VECTOR(i, count) for (int i = 0, left = (count); left > 0; i += LANES, left -= LANES)
#define AT(floats, i) load_some((floats) + (i), left, 0)
#define PUT(floats, i, value) store_some((floats) + (i), left, value)

static float dot(const float *a, const float *b, int count) {
    vfloat sums[4] = {0};
    int done = 0;
    for (; done + 4 * LANES <= count; done += 4 * LANES) {
        UNROLL
        for (int j = 0; j < 4; j++)
            sums[j] = multiply_add(load(a + done + j * LANES), load(b + done + j * LANES), sums[j]);
    }
    EACH_VECTOR (i, count - done) sums[0] = multiply_add(AT(a, done + i), AT(b, done + i), sums[0]);
    return sum_of_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

static float largest(const float *x, int count) {
    vfloat best = splat(-INFINITY);
    EACH_VECTOR (i, count) best = larger(load_some(x + i, left, -INFINITY), best);
    return largest_lane(best);
}

static void scale(const float *x, const float *gain, float factor, int count, float *out) {
    EACH_VECTOR (i, count) PUT(out, i, gain ? AT(x, i) * factor * AT(gain, i) : AT(x, i) * factor);
}

static void add_scaled(const float *x, float factor, int count, float *out) {
    EACH_VECTOR (i, count) PUT(out, i, multiply_add(AT(x, i), splat(factor), AT(out, i)));
}

static void turn_pairs(const float *cosines, const float *sines, int count, float *x, float *y) {
    EACH_VECTOR (i, count) {
        vfloat a = AT(x, i), b = AT(y, i);
        PUT(x, i, a * AT(cosines, i) - b * AT(sines, i));
        PUT(y, i, a * AT(sines, i) + b * AT(cosines, i));
    }
}

static void sigmoid_gate(const float *gate, const float *x, int count, float *out) {
    EACH_VECTOR (i, count) PUT(out, i, sigmoid(AT(gate, i)) * (x ? AT(x, i) : splat(1)));
}

KERNEL_INLINE vfloat soft_cap(vfloat x, float cap) {
    return cap * hyperbolic_tangent(x * (1 / cap));
}

KERNEL_INLINE vfloat activated(activation act, vfloat gate, vfloat up) {
    if (act.kind == ACTIVATION_SILU) return gate * sigmoid(gate) * up;
    if (act.kind == ACTIVATION_SITU)
        return soft_cap(gate, act.a) * sigmoid(gate) * (act.b != 0 ? soft_cap(up, act.b) : up);
    gate = smaller(splat(act.b), gate);
    return gate * sigmoid(act.a * gate) * (larger(splat(-act.b), smaller(splat(act.b), up)) + 1);
}

static void activate(const activation *act, const float *gate, const float *up, int count,
                     float *out) {
    activation fixed = *act;
    EACH_VECTOR (i, count) PUT(out, i, activated(fixed, AT(gate, i), AT(up, i)));
}

// ½(1 + tanh y) is σ(2y).
static void gelu(const float *x, int count, float *out) {
    EACH_VECTOR (i, count) {
        vfloat v = AT(x, i);
        PUT(out, i, v * sigmoid(1.59576912f * (v + 0.044715f * v * v * v)));
    }
}

static float exponentials(const float *x, int count, float shift, float factor, float *out) {
    double total = 0;  // a vocabulary is too long for a float to sum
    vfloat sum = {0};
    EACH_VECTOR (i, count) {
        vfloat e = exponential((load_some(x + i, left, -INFINITY) - shift) * factor);
        PUT(out, i, e);
        sum += e;
        if (i % 1024 == 1024 - LANES) total += sum_of_lanes(sum), sum = splat(0);
    }
    return (float)(total + sum_of_lanes(sum));
}

static void convolve(const float *const *inputs, const float *taps, size_t tap_stride,
                     int tap_count, int count, float *out) {
    EACH_VECTOR (i, count) {
        vfloat sum = {0};
        for (int j = 0; j < tap_count; j++)
            sum = multiply_add(AT(inputs[j], i), AT(taps + j * tap_stride, i), sum);
        PUT(out, i, sum * sigmoid(sum));
    }
}

static void decay(const float *x, const float *bias, float rate, float floor, int count,
                  float *out) {
    EACH_VECTOR (i, count) {
        vfloat z = AT(x, i) + AT(bias, i);
        PUT(out, i, exponential(floor < 0 ? floor * sigmoid(rate * z) : -rate * softplus(z)));
    }
}
