// Gumbel-max sampling. The noise is a function of seed and id, so ids can be scored in any order.
#pragma once

#include "base/hash.h"
#include "kernels/shared/vectors.h"

KERNEL_INLINE vword scramble(vword x) {
    x = (x ^ x >> 16) * 0x85EBCA6Bu;
    x = (x ^ x >> 13) * 0xC2B2AE35u;
    return x ^ x >> 16;
}

// −ln(−ln(1 − u)). The winners come from small u, where a float has its finest steps.
KERNEL_INLINE vfloat gumbel_noise(uint64_t key, vword ids) {
    vword bits = scramble(scramble(ids ^ (uint32_t)key) + (uint32_t)(key >> 32));
    vfloat u = smaller((to_floats((vint)(bits >> 1)) + 0.5f) * 0x1p-31f, splat(1 - 0x1p-24f));
    return -logarithm(-choose(u < 0.25f, log_one_plus(-u), logarithm(1 - u)));
}

// The scores of the LANES ids from `first`, and −∞ for those that are not allowed.
KERNEL_INLINE vfloat pick_scores(const pick_rule *rule, uint64_t key, vfloat logits, int first) {
    if (rule->temperature > 0)
        logits = logits / rule->temperature + gumbel_noise(key, lane_numbers() + (uint32_t)first);
    if (!rule->allowed) return logits;
    vword bits = splat_word((uint32_t)(rule->allowed[first / 64] >> first % 64));
    return choose((bits >> lane_numbers() & 1) != 0, logits, splat(-INFINITY));
}

static pick_result pick(const pick_rule *rule, const float *logits, int first, int count) {
    uint64_t key = hash_word(0, rule->seed);
    vfloat best = splat(-INFINITY);
    vint best_at = {0};
    EACH_VECTOR (i, count) {
        vfloat scores = pick_scores(rule, key, load_some(logits + i, left, -INFINITY), first + i);
        vint better = scores > best;
        best = choose(better, scores, best);
        best_at = (better & (first + i)) | (~better & best_at);
    }
    pick_result winner = {-1, largest_lane(best)};
    if (winner.score == -INFINITY) return winner;
    vint ids = best_at + (vint)lane_numbers();  // below 2²⁴, so exact as floats
    winner.id =
        (int32_t)-largest_lane(choose(best == winner.score, -to_floats(ids), splat(-0x1p25f)));
    return winner;
}
