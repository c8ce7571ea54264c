// DeepSeek-V3 and Kimi K2: rotary latent attention, and sigmoid routing over groups of experts.
#include "model/families/family.h"

void read_sigmoid_routing(sketch *d) {
    const fields *config = &d->config;
    routed_spec *routed = &d->design->routed;
    if (field_int(config, EXPERT_COUNT_KEYS, 0, 0, MAX_EXPERTS) == 0) return;
    field_choice(config, "scoring_func|moe_router_activation_func", "sigmoid");
    field_choice(config, "topk_method", "noaux_tc");
    // Containers leave out the flags that are false.
    bool renormalize = field_flag(config, "moe_renormalize|norm_topk_prob", !d->container);
    read_routed(d, ROUTER_SIGMOID, renormalize, "moe_intermediate_size");
    if (routed->chosen == 1) routed->renormalize = false;
    routed->scale = (float)field_number(config, "routed_scaling_factor", 1, 0, 1e6);

    routed->groups = field_int(config, "n_group|num_expert_group", 1, 1, routed->experts);
    routed->chosen_groups = field_int(config, "topk_group", 1, 1, routed->groups);
    if (routed->chosen_groups == routed->groups) routed->groups = routed->chosen_groups = 1;
    int members = routed->experts / routed->groups;
    if (routed->groups > 1 && (routed->experts % routed->groups || members < 2 ||
                               members * routed->chosen_groups < routed->chosen))
        fields_fail(config, WASTE_DAMAGED,
                    "n_group must divide the experts into groups of two or more, and topk_group "
                    "must leave enough to choose from");
}

static bool is_routed(sketch *d) {
    int first = field_int(&d->config, "first_k_dense_replace", 0, 0, MAX_LAYERS);
    int every = field_int(&d->config, "moe_layer_freq", 1, 1, MAX_LAYERS);
    return d->design->routed.experts > 0 && layer_type(d, "mlp_layer_types", "dense|sparse",
                                                       d->index >= first && d->index % every == 0);
}

const char *bind_sigmoid_routing(sketch *d) {
    if (!is_routed(d)) {
        // Transformers saves even Kimi's dense layers under the routed ones' name.
        bool renamed = layer_has(d, "block_sparse_moe.", "gate_proj.weight");
        bind_feed_forward(d, renamed ? "block_sparse_moe." : "mlp.",
                          read_width(d, "intermediate_size"));
        return NULL;
    }
    // Containers use Kimi's names for DeepSeek too.
    bool plain = layer_has(d, "mlp.", "gate.weight");
    const char *scope = plain ? "mlp." : "block_sparse_moe.";
    const char *shared_scope = plain ? "mlp.shared_experts." : "block_sparse_moe.shared_experts.";
    const char *bias = "gate.e_score_correction_bias";
    bind_weights(d, scope, WEIGHTS(MATRIX(M_ROUTER, "gate.weight")));
    if (!d->container || layer_has(d, scope, bias))
        bind_weights(d, scope, WEIGHTS(VECTOR(V_RANKING_BIAS, bias)));
    bind_experts(d, scope);

    int shared = field_int(&d->config, "n_shared_experts|num_shared_experts", 0, 0, 64);
    if (!shared) shared = layer_has(d, shared_scope, "gate_proj.weight");
    if (shared) bind_feed_forward(d, shared_scope, shared * d->design->routed.inner_width);
    return scope;
}

static void describe(sketch *d) {
    require_silu(d);
    read_latent(d, !field_flag(&d->config, "mla_use_nope", false));
    read_sigmoid_routing(d);
}

static void describe_layer(sketch *d) {
    bind_latent(d);
    bind_sigmoid_routing(d);
}

const family deepseek_v3_family = {
    .name = "deepseek-v3",
    .identities = "DeepseekV3ForCausalLM|deepseek_v3|kimi_k2",
    .norm_epsilon = 1e-6,
    .rope_theta = 10000,
    .context = 4096,
    .describe = describe,
    .describe_layer = describe_layer,
};
