// Every kernel set's vector functions, recurrence, attention and sampling against plain doubles.
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "check.h"
#include "kernels/kernels.h"

enum { MOST = 200, POSITIONS = 3 * ATTENTION_BLOCK, TOKENS = 9 };

static void fill(float *x, size_t count, float size) {
    for (size_t i = 0; i < count; i++) x[i] = size * random_float();
}

static bool near(double actual, double expected, double floor) {
    return fabs(actual - expected) <= 4e-6 * (fabs(expected) + floor);
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double activated(activation act, double g, double u) {
    if (act.kind == ACTIVATION_SILU) return g * sigmoid(g) * u;
    if (act.kind == ACTIVATION_SITU)
        return act.a * tanh(g / act.a) * sigmoid(g) * (act.b ? act.b * tanh(u / act.b) : u);
    g = fmin(g, act.b);
    return g * sigmoid(act.a * g) * (fmax(-act.b, fmin(act.b, u)) + 1);
}

static void check_functions(const kernel_set *k, int count, float size) {
    static const activation acts[] = {{ACTIVATION_SILU, 0, 0},
                                      {ACTIVATION_SITU, 4, 25},
                                      {ACTIVATION_SITU, 1, 0},
                                      {ACTIVATION_CLAMPED, 1.702f, 7}};
    float a[MOST], b[MOST], out[MOST + 1], zeros[MOST] = {0};
    fill(a, MOST, size), fill(b, MOST, size);
    out[count] = 42;
    for (size_t n = 0; n < COUNT_OF(acts); n++) {
        k->activate(&acts[n], a, b, count, out);
        for (int i = 0; i < count; i++) CHECK(near(out[i], activated(acts[n], a[i], b[i]), 1e-20));
    }
    float y[MOST];
    k->turn_pairs(a, b, count, memcpy(out, b, count * sizeof *b), memcpy(y, a, sizeof y));
    for (int i = 0; i < count; i++) CHECK(out[i] == 0 && y[i] == b[i] * b[i] + a[i] * a[i]);
    k->gelu(a, count, out);
    for (int i = 0; i < count; i++)
        CHECK(near(out[i], a[i] / 2 * (1 + tanh(sqrt(2 / M_PI) * (a[i] + 0.044715 * pow(a[i], 3)))),
                   1e-2));
    k->decay(a, zeros, 0.3f, 0, count, out);
    for (int i = 0; i < count; i++) CHECK(near(out[i], exp(-0.3f * log1p(exp(a[i]))), 1e-6));
    k->decay(a, b, 0.3f, -5, count, out);
    for (int i = 0; i < count; i++) CHECK(near(out[i], exp(-5 * sigmoid(0.3f * (a[i] + b[i]))), 0));

    a[count / 2] = count > 1 ? -INFINITY : 0;
    float peak = k->largest(a, count), total = k->exponentials(a, count, peak, 1, out);
    double expected = 0;
    for (int i = 0; i < count; i++) expected += exp(a[i] - peak), CHECK(a[i] <= peak);
    CHECK(near(total, expected, 0) && (count == 1 || out[count / 2] == 0) && out[count] == 42);
}

static void check_delta_rule(const kernel_set *k, int keys, int values) {
    enum { STRIDE = 256 };
    static float q[TOKENS][STRIDE], key[TOKENS][STRIDE], decays[TOKENS][STRIDE], v[TOKENS][STRIDE];
    static float out[TOKENS][STRIDE], betas[TOKENS], zeros[MOST * STRIDE], state[MOST * STRIDE];
    for (int t = 0; t < TOKENS; t++) {
        fill(q[t], STRIDE, 0.1f), fill(key[t], STRIDE, 0.1f), fill(v[t], STRIDE, 1);
        for (int i = 0; i < STRIDE; i++) betas[t] = decays[t][i] = fabsf(random_float());
    }
    delta_tokens tokens = {q[0],   key[0], decays[0], v[0], betas,
                           out[0], STRIDE, TOKENS,    keys, values};
    k->delta_rule(&tokens, zeros, state);
    for (int column = 0; column < values; column++) {
        double s[MOST] = {0};
        for (int t = 0; t < TOKENS; t++) {
            double u = v[t][column], o = 0;
            for (int i = 0; i < keys; i++) u -= (s[i] *= decays[t][i]) * key[t][i];
            for (int i = 0; i < keys; i++) o += (s[i] += key[t][i] * betas[t] * u) * q[t][i];
            CHECK(near(out[t][column], o, 0.1));
        }
    }
}

static void check_attention(const kernel_set *k, int keys, int values) {
    static float rows[POSITIONS + 1][2 * MOST], queries[TOKENS][MOST];
    static _Alignas(64) float sums[TOKENS * 2 * MOST], alone[2 * MOST];
    for (int p = 0; p < POSITIONS; p++) fill(rows[p], 2 * MOST, 1);
    float *blocks[] = {rows[0], rows[ATTENTION_BLOCK], rows[2 * ATTENTION_BLOCK]};
    attention_memory memory = {blocks, 0, 0, MOST, 2 * MOST, keys, values, 0.3f};
    attention_query asked[TOKENS];
    for (int t = 0; t < TOKENS; t++) {
        int end = 1 + random_below(POSITIONS);
        fill(queries[t], MOST, 1);
        asked[t] = (attention_query){queries[t], t % 2 * random_below(end), end};
    }
    k->attend(&memory, asked, TOKENS, 0, POSITIONS, sums);
    for (int t = 0; t < TOKENS; t++) {
        double total = 0, blend[MOST] = {0};
        for (int p = asked[t].first; p < asked[t].end; p++) {
            double score = 0;
            for (int i = 0; i < keys; i++) score += 0.3f * queries[t][i] * rows[p][i];
            total += exp(score);
            for (int i = 0; i < values; i++) blend[i] += exp(score) * rows[p][MOST + i];
        }
        const attention_sum *sum = attention_sum_at(&memory, sums, t);
        for (int i = 0; i < values; i++)
            CHECK(near(sum->blend[i] / sum->total, blend[i] / total, 1));
        k->attend(&memory, &asked[t], 1, 0, POSITIONS, alone);
        CHECK(memcmp(alone, sum, sizeof *sum + values * sizeof(float)) == 0);
    }
}

// Draws follow the softmax, by a χ² test, and do not depend on how the ids are divided up.
static void check_pick(const kernel_set *k) {
    enum { IDS = 100, DRAWS = 20000 };
    float logits[IDS];
    fill(logits, IDS, 1);
    uint64_t allowed[2] = {0x5555555555555555u, 0x5555555555555555u};
    double total = 0, chi_squared = 0, drawn[IDS] = {0};
    for (int seed = 0; seed < DRAWS; seed++) {
        pick_rule rule = {0.7f, seed, allowed};
        pick_result whole = k->pick(&rule, logits, 0, IDS), low = k->pick(&rule, logits, 0, 64);
        pick_result high = k->pick(&rule, logits + 64, 64, IDS - 64);
        CHECK(whole.id % 2 == 0 && whole.id == (high.score > low.score ? high : low).id);
        drawn[whole.id]++;
    }
    for (int id = 0; id < IDS; id += 2) total += exp(logits[id] / 0.7);
    for (int id = 0; id < IDS; id += 2) {
        double expected = DRAWS * exp(logits[id] / 0.7) / total;
        chi_squared += pow(drawn[id] - expected, 2) / expected;
    }
    CHECK(chi_squared < 85);  // 49 degrees of freedom, p = 0.001
    logits[70] = logits[33] = 2;
    CHECK(k->pick(&(pick_rule){0}, logits, 0, IDS).id == 33);
    CHECK(k->pick(&(pick_rule){.allowed = (uint64_t[2]){0}}, logits, 0, IDS).id == -1);
}

int main(void) {
    for (int set = 0; kernels_available(set); set++) {
        const kernel_set *k = kernels_available(set);
        for (int count = 1; count < MOST; count += 3)
            check_functions(k, count, count % 2 ? 12 : 0.01f);
        for (int round = 0; round < 6; round++) {
            check_delta_rule(k, 1 + random_below(MOST), 1 + random_below(MOST));
            check_attention(k, 1 + random_below(MOST), 1 + random_below(MOST));
        }
        check_pick(k);
    }
    return 0;
}
