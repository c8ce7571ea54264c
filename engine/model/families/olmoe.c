// OLMoE: queries and keys normalized across all heads, and softmax routing.
#include "model/families/family.h"

static void describe(sketch *d) {
    require_silu(d);
    if (field(&d->config, "clip_qkv")) field_refuse(&d->config, "clip_qkv");
    read_grouped(d, 0, 1);
    d->design->grouped.norm_all_heads = true;
    read_routed(d, ROUTER_SOFTMAX, field_flag(&d->config, "norm_topk_prob", false),
                "intermediate_size");
}

static void describe_layer(sketch *d) {
    bind_grouped(d, field_flag(&d->config, "attention_bias", false));
    bind_query_key_norms(d);
    bind_weights(d, "mlp.", WEIGHTS(MATRIX(M_ROUTER, "gate.weight")));
    bind_experts(d, "mlp.");
}

const family olmoe_family = {
    .name = "olmoe",
    .identities = "OlmoeForCausalLM|olmoe",
    .norm_epsilon = 1e-5,
    .rope_theta = 10000,
    .context = 4096,
    .describe = describe,
    .describe_layer = describe_layer,
};
