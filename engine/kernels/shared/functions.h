// Elementary functions of a vector, to within a few units in the last place.
#pragma once

// A loop's tail goes through the same vector code as its body, so that it gives the same bits.
KERNEL_INLINE vfloat load_some(const float *source, int count, float filler) {
    if (count >= LANES) return load(source);
    float padded[LANES];
    store(padded, splat(filler));
    memcpy(padded, source, count * sizeof *source);
    return load(padded);
}

KERNEL_INLINE void store_some(float *target, int count, vfloat v) {
    if (count >= LANES) {
        store(target, v);
        return;
    }
    float padded[LANES];
    store(padded, v);
    memcpy(target, padded, count * sizeof *target);
}

KERNEL_INLINE vfloat magnitude(vfloat x) {
    return (vfloat)((vword)x & 0x7FFFFFFFu);
}

// To the nearest, for magnitudes below 2²²: the addition pushes the fraction out of the float.
KERNEL_INLINE vint to_ints(vfloat x) {
    const vfloat shifter = splat(0x1.8p23f);
    return (vint)((vword)(x + shifter) - (vword)shifter);
}

KERNEL_INLINE vfloat polynomial(vfloat x, const float *coefficients, int count) {
    vfloat sum = splat(coefficients[count - 1]);
    UNROLL
    for (int i = count - 2; i >= 0; i--) sum = multiply_add(sum, x, splat(coefficients[i]));
    return sum;
}

// eˣ = power · (1 + the result). The power is exactly 0 below about −88.
KERNEL_INLINE vfloat exp_parts(vfloat x, vfloat *power) {
    static const float taylor[] = {1, 1 / 2.f, 1 / 6.f, 1 / 24.f, 1 / 120.f, 1 / 720.f, 1 / 5040.f};
    x = smaller(splat(88), larger(splat(-88), x));
    vint n = to_ints(x * 1.44269504f);
    vfloat r = multiply_add(to_floats(n), splat(-0.693359375f), x);
    r = multiply_add(to_floats(n), splat(2.12194440e-4f), r);
    *power = (vfloat)(((vword)n + 127) << 23);
    return r * polynomial(r, taylor, COUNT_OF(taylor));
}

KERNEL_INLINE vfloat exponential(vfloat x) {
    vfloat power, rest = exp_parts(x, &power);
    return multiply_add(power, rest, power);
}

KERNEL_INLINE vfloat sigmoid(vfloat x) {
    return 1 / (1 + exponential(-x));
}

// From e²ˣ − 1, which keeps its precision near 0.
KERNEL_INLINE vfloat hyperbolic_tangent(vfloat x) {
    vfloat power, rest = exp_parts(smaller(splat(40), x + x), &power);
    vfloat grown = multiply_add(power, rest, power - 1);
    return grown / (grown + 2);
}

// ln(1 + x) = 2 atanh(x / (2 + x)), for x from −½ to 1.
KERNEL_INLINE vfloat log_one_plus(vfloat x) {
    static const float series[] = {2, 2 / 3.f, 2 / 5.f, 2 / 7.f, 2 / 9.f, 2 / 11.f, 2 / 13.f};
    vfloat s = x / (2 + x);
    return s * polynomial(s * s, series, COUNT_OF(series));
}

// For positive, normal x.
KERNEL_INLINE vfloat logarithm(vfloat x) {
    const int32_t root_half = 0x3F3504F3;
    vint exponent = ((vint)x - root_half) >> 23;
    vfloat fraction = (vfloat)((vword)x - ((vword)exponent << 23));
    return multiply_add(to_floats(exponent), splat(0.693147181f), log_one_plus(fraction - 1));
}

KERNEL_INLINE vfloat softplus(vfloat x) {
    return larger(splat(0), x) + log_one_plus(exponential(-magnitude(x)));
}
