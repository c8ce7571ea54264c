// Qwen2.5, Qwen3 and Qwen3-MoE. Qwen3 trades the attention biases for norms on each head.
#include "model/families/family.h"

static void read_attention(sketch *d, int head_width) {
    require_silu(d);
    read_grouped(d, head_width, 1);
    if (field_flag(&d->config, "use_sliding_window", false))
        d->design->grouped.window = field_int(&d->config, "sliding_window", 0, 0, MAX_WIDTH);
}

static void choose_window(sketch *d) {
    int first = field_int(&d->config, "max_window_layers", 28, 0, INT32_MAX);
    bool sliding =
        layer_type(d, "layer_types", "full_attention|sliding_attention", d->index >= first);
    d->layer->windowed = sliding && d->design->grouped.window;
}

static void bind_normed_attention(sketch *d) {
    bind_grouped(d, field_flag(&d->config, "attention_bias", false));
    bind_query_key_norms(d);
}

static void describe_qwen2(sketch *d) {
    read_attention(d, 0);
}

static void describe_qwen2_layer(sketch *d) {
    choose_window(d);
    bind_grouped(d, false);
    bind_input_biases(d);
    bind_dense(d);
}

static void describe_qwen3(sketch *d) {
    read_attention(d, 128);
}

static void describe_qwen3_layer(sketch *d) {
    choose_window(d);
    bind_normed_attention(d);
    bind_dense(d);
}

static void describe_moe(sketch *d) {
    read_attention(d, 0);
    read_routed(d, ROUTER_SOFTMAX, field_flag(&d->config, "norm_topk_prob", false),
                "moe_intermediate_size");
}

static void describe_moe_layer(sketch *d) {
    d->layer->windowed = d->design->grouped.window > 0;
    bind_normed_attention(d);
    int every = field_int(&d->config, "decoder_sparse_step", 1, 1, MAX_LAYERS);
    if ((d->index + 1) % every || config_lists(&d->config, "mlp_only_layers", d->index)) {
        bind_dense(d);
        return;
    }
    bind_weights(d, "mlp.", WEIGHTS(MATRIX(M_ROUTER, "gate.weight")));
    bind_experts(d, "mlp.");
}

const family qwen2_family = {
    .name = "qwen2",
    .identities = "Qwen2ForCausalLM|qwen2",
    .norm_epsilon = 1e-6,
    .rope_theta = 10000,
    .context = 32768,
    .describe = describe_qwen2,
    .describe_layer = describe_qwen2_layer,
};

const family qwen3_family = {
    .name = "qwen3",
    .identities = "Qwen3ForCausalLM|qwen3",
    .norm_epsilon = 1e-6,
    .rope_theta = 10000,
    .context = 32768,
    .describe = describe_qwen3,
    .describe_layer = describe_qwen3_layer,
};

const family qwen3_moe_family = {
    .name = "qwen3-moe",
    .identities = "Qwen3MoeForCausalLM|qwen3_moe",
    .norm_epsilon = 1e-6,
    .rope_theta = 10000,
    .context = 32768,
    .describe = describe_moe,
    .describe_layer = describe_moe_layer,
};
