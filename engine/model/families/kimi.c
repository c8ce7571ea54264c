// Kimi-Linear and Kimi K3: delta layers among latent ones. K3 adds attention residuals, experts
// that work in a narrower space, and gates.
#include "base/numbers.h"
#include "model/families/family.h"

static void read_activation(sketch *d) {
    if (field_choice(&d->config, "hidden_act", "silu|situ") == 0) return;
    activation *situ = &d->design->activation;
    situ->kind = ACTIVATION_SITU;
    situ->a = (float)field_number(&d->config, "activation_situ_beta", 1, 1e-6, 1e6);
    situ->b = (float)field_number(&d->config, "activation_situ_linear_beta", 0, 0, 1e6);
}

// Moonshot nests these keys, and transformers writes them at the top under other names.
static fields delta_section(const sketch *d) {
    fields nested = field_object(&d->config, "linear_attn_config");
    return nested.object ? nested : d->config;
}

static void read_delta(sketch *d) {
    const fields config = delta_section(d);
    delta_spec *delta = &d->design->delta;
    delta->key_heads = delta->value_heads =
        field_int(&config, "num_heads|linear_num_heads", REQUIRED, 1, MAX_HEADS);
    delta->key_width = delta->value_width =
        field_int(&config, "linear_head_dim|head_dim", REQUIRED, 1, MAX_HEAD_WIDTH);
    delta->taps = field_int(&config, "short_conv_kernel_size|linear_conv_kernel_dim", 4, 1,
                            MAX_CONVOLUTION_TAPS);
    delta->decay_floor = (float)field_number(&config, "gate_lower_bound", 0, -1e6, 0);
}

static void read_attention_residuals(sketch *d) {
    blueprint *design = d->design;
    design->residual_block = field_int(&d->config, "attn_res_block_size", 0, 0, MAX_LAYERS);
    if (!design->residual_block) return;
    if (DIVIDE_UP(design->layer_count, design->residual_block) >= MAX_RESIDUAL_BLOCKS)
        field_refuse(&d->config, "attn_res_block_size");
    design->final_blend = body_vector(d, "output_attn_res_proj.weight");
    design->final_blend_norm = body_vector(d, "output_attn_res_norm.weight");
}

static int expert_space(const sketch *d) {
    return field_int(&d->config, "routed_expert_hidden_size", 0, 0, MAX_WIDTH);
}

static void describe(sketch *d) {
    read_activation(d);
    read_latent(d, !field_flag(&d->config, "mla_use_nope", true));
    read_sigmoid_routing(d);
    if (expert_space(d)) d->design->routed.width = expert_space(d);
    read_attention_residuals(d);
}

static void bind_delta(sketch *d) {
    const fields config = delta_section(d);
    read_delta(d);
    d->layer->mixer = MIXER_DELTA;
    bind_weights(d, "self_attn.",
                 WEIGHTS(MATRIX(M_QUERY, "q_proj.weight"), VECTOR(V_QUERY_TAPS, "q_conv1d.weight"),
                         MATRIX(M_KEY, "k_proj.weight"), VECTOR(V_KEY_TAPS, "k_conv1d.weight"),
                         MATRIX(M_VALUE, "v_proj.weight"), VECTOR(V_VALUE_TAPS, "v_conv1d.weight"),
                         MATRIX(M_DECAY_DOWN, "f_a_proj.weight"),
                         MATRIX(M_DECAY_UP, "f_b_proj.weight"), VECTOR(V_DECAY_BIAS, "dt_bias"),
                         VECTOR(V_DECAY_LOG_RATE, "A_log"), MATRIX(M_BETA, "b_proj.weight"),
                         VECTOR(V_OUTPUT_NORM, "o_norm.weight"),
                         MATRIX(M_OUTPUT, "o_proj.weight")));
    if (field_flag(&config, "use_full_rank_gate", false))
        bind_weights(d, "self_attn.", WEIGHTS(MATRIX(M_GATE, "g_proj.weight")));
    else
        bind_weights(
            d, "self_attn.",
            WEIGHTS(MATRIX(M_GATE_DOWN, "g_a_proj.weight"), MATRIX(M_GATE_UP, "g_b_proj.weight")));
}

static void bind_mixer(sketch *d) {
    const fields config = delta_section(d);
    bool listed = config_lists(&config, "kda_layers", d->index + 1);
    if (layer_type(d, "layer_types", "full_attention|linear_attention", listed)) {
        bind_delta(d);
        return;
    }
    bind_latent(d);
    if (field_flag(&d->config, "mla_use_output_gate", false))
        bind_weights(d, "self_attn.", WEIGHTS(MATRIX(M_GATE, "g_proj.weight")));
}

static void describe_layer(sketch *d) {
    bind_mixer(d);
    const char *routed = bind_sigmoid_routing(d);
    if (routed && expert_space(d)) {
        bind_weights(d, routed,
                     WEIGHTS(MATRIX(M_ROUTED_DOWN, "routed_expert_down_proj.weight"),
                             MATRIX(M_ROUTED_UP, "routed_expert_up_proj.weight")));
        if (field_flag(&d->config, "latent_moe_use_norm", false))
            bind_weights(d, routed, WEIGHTS(VECTOR(V_ROUTED_NORM, "routed_expert_norm.weight")));
    }
    if (d->design->residual_block)
        bind_weights(d, "",
                     WEIGHTS(VECTOR(V_MIXER_BLEND, "self_attention_res_proj.weight"),
                             VECTOR(V_MIXER_BLEND_NORM, "self_attention_res_norm.weight"),
                             VECTOR(V_FFN_BLEND, "mlp_res_proj.weight"),
                             VECTOR(V_FFN_BLEND_NORM, "mlp_res_norm.weight")));
}

#define KIMI_FAMILY(its_name, its_identities)                                                      \
    {                                                                                              \
        .name = (its_name), .identities = (its_identities), .norm_epsilon = 1e-5,                  \
        .rope_theta = 10000, .context = 1 << 20, .describe = describe,                             \
        .describe_layer = describe_layer                                                           \
    }

const family kimi_linear_family = KIMI_FAMILY("kimi-linear", "KimiLinearForCausalLM|kimi_linear");
const family kimi_k3_family =
    KIMI_FAMILY("kimi-k3", "KimiK3ForConditionalGeneration|KimiK3ForCausalLM|kimi_k3");
