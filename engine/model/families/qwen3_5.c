// The text model of Qwen3.5 and 3.6 MoE: Gated DeltaNet layers among gated attention ones, and a
// gated shared expert. Without images, its three rotary axes hold one position and act as one.
#include "model/families/family.h"

static void read_delta(sketch *d) {
    const fields *config = &d->config;
    delta_spec *delta = &d->design->delta;
    delta->key_heads = field_int(config, "linear_num_key_heads", 16, 1, MAX_HEADS);
    delta->value_heads = field_int(config, "linear_num_value_heads", 32, 1, MAX_HEADS);
    if (delta->value_heads % delta->key_heads)
        fields_fail(config, WASTE_DAMAGED,
                    "linear_num_key_heads must divide linear_num_value_heads");
    delta->key_width = field_int(config, "linear_key_head_dim", 128, 1, MAX_HEAD_WIDTH);
    delta->value_width = field_int(config, "linear_value_head_dim", 128, 1, MAX_HEAD_WIDTH);
    delta->taps = field_int(config, "linear_conv_kernel_dim", 4, 1, MAX_CONVOLUTION_TAPS);
    delta->decay_per_head = delta->silu_gate = true;
    field_choice(config, "output_gate_type", "silu|swish");
}

static void describe(sketch *d) {
    require_silu(d);
    require_flag(d, "attn_output_gate", true);
    d->design->norm_adds_one = true;
    read_grouped(d, 256, 0.25);
    d->design->grouped.gate_in_query = true;
    read_delta(d);
    read_routed(d, ROUTER_SOFTMAX, true, "moe_intermediate_size");
}

static void bind_delta(sketch *d) {
    const char *scope = "linear_attn.";
    d->layer->mixer = MIXER_DELTA;
    bind_fused(d, scope, "in_proj_qkv.weight",
               WEIGHTS(MATRIX(M_QUERY, ""), MATRIX(M_KEY, ""), MATRIX(M_VALUE, "")));
    bind_fused(d, scope, "conv1d.weight",
               WEIGHTS(VECTOR(V_QUERY_TAPS, ""), VECTOR(V_KEY_TAPS, ""), VECTOR(V_VALUE_TAPS, "")));
    bind_weights(d, scope,
                 WEIGHTS(MATRIX(M_BETA, "in_proj_b.weight"), MATRIX(M_DECAY, "in_proj_a.weight"),
                         VECTOR(V_DECAY_LOG_RATE, "A_log"), VECTOR(V_DECAY_BIAS, "dt_bias"),
                         MATRIX(M_GATE, "in_proj_z.weight"), VECTOR(V_OUTPUT_NORM, "norm.weight"),
                         MATRIX(M_OUTPUT, "out_proj.weight")));
}

static void describe_layer(sketch *d) {
    int every = field_int(&d->config, "full_attention_interval", 4, 1, MAX_LAYERS);
    if (layer_type(d, "layer_types", "full_attention|linear_attention", (d->index + 1) % every)) {
        bind_delta(d);
    } else {
        bind_grouped(d, field_flag(&d->config, "attention_bias", false));
        bind_query_key_norms(d);
    }
    bind_weights(d, "mlp.",
                 WEIGHTS(MATRIX(M_ROUTER, "gate.weight"),
                         VECTOR(V_SHARED_GATE, "shared_expert_gate.weight")));
    bind_experts(d, "mlp.");
    bind_feed_forward(d, "mlp.shared_expert.", read_width(d, "shared_expert_intermediate_size"));
}

const family qwen3_5_moe_family = {
    .name = "qwen3.5-moe",
    .identities =
        "Qwen3_5MoeForConditionalGeneration|Qwen3_5MoeForCausalLM|qwen3_5_moe|qwen3_5_moe_text",
    .norm_epsilon = 1e-6,
    .rope_theta = 10000,
    .context = 32768,
    .describe = describe,
    .describe_layer = describe_layer,
};
