// gpt-oss: windowed and full attention in turn, with sinks; biases throughout; MXFP4 experts.
#include "model/families/family.h"

static void describe(sketch *d) {
    const fields *config = &d->config;
    // The default is a particular YaRN, which every release spells out.
    if (!field(config, "rope_scaling|rope_parameters")) field_refuse(config, "rope_scaling");
    read_grouped(d, 64, 1);
    d->design->grouped.window = field_int(config, "sliding_window", 128, 1, MAX_WIDTH);
    read_routed(d, ROUTER_SOFTMAX, true, "intermediate_size");
    d->gate_up_alternate = true;
    activation *clamped = &d->design->activation;
    clamped->kind = ACTIVATION_CLAMPED;
    clamped->a = (float)field_number(config, "swiglu_alpha", 1.702, 1e-6, 1e6);
    clamped->b = (float)field_number(config, "swiglu_limit", 7, 1e-6, 1e9);
}

static void describe_layer(sketch *d) {
    d->layer->windowed =
        layer_type(d, "layer_types", "full_attention|sliding_attention", d->index % 2 == 0);
    bind_grouped(d, field_flag(&d->config, "attention_bias", true));
    bind_weights(d, "self_attn.", WEIGHTS(VECTOR(V_SINKS, "sinks")));
    bind_weights(d, "mlp.",
                 WEIGHTS(MATRIX(M_ROUTER, "router.weight"), VECTOR(V_ROUTER_BIAS, "router.bias"),
                         VECTOR(V_EXPERT_IN_BIAS, "experts.gate_up_proj_bias"),
                         VECTOR(V_EXPERT_OUT_BIAS, "experts.down_proj_bias")));
    if (!d->container && layer_has(d, "mlp.", "experts.down_proj") &&
        !layer_has(d, "mlp.", "experts.down_proj_blocks"))
        fields_fail(&d->config, WASTE_UNSUPPORTED,
                    "dequantized gpt-oss stores its experts transposed, which is not implemented: "
                    "use the MXFP4 release");
    bind_experts(d, "mlp.");
}

const family gpt_oss_family = {
    .name = "gpt-oss",
    .identities = "GptOssForCausalLM|gpt_oss",
    .norm_epsilon = 1e-5,
    .rope_theta = 150000,
    .context = 131072,
    .describe = describe,
    .describe_layer = describe_layer,
};
