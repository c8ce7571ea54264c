// Granite MoE: Llama's attention, stacked experts, and four fixed multipliers.
#include "model/families/family.h"

static float multiplier(const sketch *d, const char *key) {
    return (float)field_number(&d->config, key, 1, 1e-9, 1e9);
}

static void describe(sketch *d) {
    require_silu(d);
    read_grouped(d, 0, 1);
    read_routed(d, ROUTER_SOFTMAX, true, "intermediate_size");
    d->design->embedding_scale = multiplier(d, "embedding_multiplier");
    d->design->residual_scale = multiplier(d, "residual_multiplier");
    d->design->grouped.scale = multiplier(d, "attention_multiplier");
    d->design->logit_scale = 1 / multiplier(d, "logits_scaling");
}

static void describe_layer(sketch *d) {
    bind_grouped(d, field_flag(&d->config, "attention_bias", false));
    bind_weights(d, "block_sparse_moe.", WEIGHTS(MATRIX(M_ROUTER, "router.layer.weight")));
    bind_experts(d, "block_sparse_moe.");
}

const family granite_moe_family = {
    .name = "granite-moe",
    .identities = "GraniteMoeForCausalLM|granitemoe",
    .norm_epsilon = 1e-6,
    .rope_theta = 10000,
    .context = 2048,
    .describe = describe,
    .describe_layer = describe_layer,
};
