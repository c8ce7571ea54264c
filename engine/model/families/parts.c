// The mixers and feed-forwards that several families share, under transformers' usual names.
#include <math.h>

#include "model/families/family.h"

int read_width(sketch *d, const char *key) {
    return field_int(&d->config, key, REQUIRED, 1, MAX_WIDTH);
}

bool config_lists(const fields *config, const char *key, int number) {
    const json_t *list = field_array(config, key);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        if (!json_is_number(entry)) fields_fail(config, WASTE_DAMAGED, "%s must list numbers", key);
        if (json_number_value(entry) == number) return true;
    }
    return false;
}

int layer_type(sketch *d, const char *key, const char *choices, int fallback) {
    const json_t *list = field_array(&d->config, key);
    if (!list) return fallback;
    const char *type = json_string_value(json_array_get(list, (size_t)d->index));
    int choice = type ? choice_index(choices, type) : -1;
    if (choice >= 0) return choice;
    if (type)
        fields_fail(&d->config, WASTE_UNSUPPORTED, "%s has \"%s\", which is not implemented", key,
                    type);
    fields_fail(&d->config, WASTE_DAMAGED, "%s has no entry for layer %d", key, d->index);
    return fallback;
}

void require_silu(sketch *d) {
    field_choice(&d->config, "hidden_act", "silu|swish");
}

void require_flag(sketch *d, const char *key, bool value) {
    if (field_flag(&d->config, key, value) != value) field_refuse(&d->config, key);
}

void read_grouped(sketch *d, int head_width, double rotary_share) {
    const fields *config = &d->config;
    grouped_spec *g = &d->design->grouped;
    g->heads = field_int(config, "num_attention_heads", REQUIRED, 1, MAX_HEADS);
    g->key_heads = field_int(config, "num_key_value_heads", g->heads, 1, g->heads);
    if (g->heads % g->key_heads)
        fields_fail(config, WASTE_DAMAGED, "num_key_value_heads must divide num_attention_heads");
    if (!head_width) head_width = d->design->width / g->heads;
    if (!field(config, "head_dim") && (head_width < 1 || head_width > MAX_HEAD_WIDTH))
        fields_fail(config, WASTE_UNSUPPORTED,
                    "hidden_size / num_attention_heads must be from 1 to %d", MAX_HEAD_WIDTH);
    g->head_width = field_int(config, "head_dim", head_width, 1, MAX_HEAD_WIDTH);
    g->scale = (float)(1 / sqrt(g->head_width));
    read_rotary(d, g->head_width, rotary_share);
}

void bind_grouped(sketch *d, bool bias) {
    d->layer->mixer = MIXER_GROUPED;
    bind_weights(d, "self_attn.",
                 WEIGHTS(MATRIX(M_QUERY, "q_proj.weight"), MATRIX(M_KEY, "k_proj.weight"),
                         MATRIX(M_VALUE, "v_proj.weight"), MATRIX(M_OUTPUT, "o_proj.weight")));
    if (!bias) return;
    bind_input_biases(d);
    bind_weights(d, "self_attn.", WEIGHTS(VECTOR(V_OUTPUT_BIAS, "o_proj.bias")));
}

void bind_input_biases(sketch *d) {
    bind_weights(d, "self_attn.",
                 WEIGHTS(VECTOR(V_QUERY_BIAS, "q_proj.bias"), VECTOR(V_KEY_BIAS, "k_proj.bias"),
                         VECTOR(V_VALUE_BIAS, "v_proj.bias")));
}

void bind_query_key_norms(sketch *d) {
    bind_weights(
        d, "self_attn.",
        WEIGHTS(VECTOR(V_QUERY_NORM, "q_norm.weight"), VECTOR(V_KEY_NORM, "k_norm.weight")));
}

void read_latent(sketch *d, bool rotates) {
    const fields *config = &d->config;
    latent_spec *l = &d->design->latent;
    require_flag(d, "attention_bias", false);
    l->heads = field_int(config, "num_attention_heads", REQUIRED, 1, MAX_HEADS);
    l->rotary_width = field_int(config, "qk_rope_head_dim", REQUIRED, 0, MAX_HEAD_WIDTH - 1);
    l->plain_width =
        field_int(config, "qk_nope_head_dim", REQUIRED, 1, MAX_HEAD_WIDTH - l->rotary_width);
    l->value_width = field_int(config, "v_head_dim", REQUIRED, 1, MAX_HEAD_WIDTH);
    l->rank = field_int(config, "kv_lora_rank", REQUIRED, 1, MAX_LATENT_ROW - l->rotary_width);
    l->norm_epsilon = 1e-6F;  // whatever rms_norm_eps is, as in the reference code
    d->query_rank = field_int(config, "q_lora_rank", 0, 0, MAX_WIDTH);
    double boost = rotates ? read_rotary(d, l->rotary_width, 1) : 1;
    d->design->rotary.adjacent = field_flag(config, "rope_interleave", true);
    l->scale = (float)(boost / sqrt(l->plain_width + l->rotary_width));
}

void bind_latent(sketch *d) {
    d->layer->mixer = MIXER_LATENT;
    if (d->query_rank)
        bind_weights(d, "self_attn.",
                     WEIGHTS(MATRIX(M_QUERY_DOWN, "q_a_proj.weight"),
                             VECTOR(V_QUERY_NORM, "q_a_layernorm.weight"),
                             MATRIX(M_QUERY_UP, "q_b_proj.weight")));
    else
        bind_weights(d, "self_attn.", WEIGHTS(MATRIX(M_QUERY, "q_proj.weight")));
    bind_weights(d, "self_attn.",
                 WEIGHTS(MATRIX(M_LATENT_DOWN, "kv_a_proj_with_mqa.weight"),
                         VECTOR(V_LATENT_NORM, "kv_a_layernorm.weight"),
                         MATRIX(M_LATENT_UP, "kv_b_proj.weight"),
                         MATRIX(M_OUTPUT, "o_proj.weight")));
}

void bind_feed_forward(sketch *d, const char *scope, int width) {
    d->ffn_width = width;
    bind_weights(d, scope,
                 WEIGHTS(MATRIX(M_FFN_GATE, "gate_proj.weight"), MATRIX(M_FFN_UP, "up_proj.weight"),
                         MATRIX(M_FFN_DOWN, "down_proj.weight")));
}

void bind_dense(sketch *d) {
    bind_feed_forward(d, "mlp.", read_width(d, "intermediate_size"));
}
