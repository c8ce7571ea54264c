// Llama and its likes, such as SmolLM2: grouped-query attention and a dense feed-forward.
#include "model/families/family.h"

static void describe(sketch *d) {
    require_silu(d);
    require_flag(d, "mlp_bias", false);
    read_grouped(d, 0, 1);
}

static void describe_layer(sketch *d) {
    bind_grouped(d, field_flag(&d->config, "attention_bias", false));
    bind_dense(d);
}

const family llama_family = {
    .name = "llama",
    .identities = "LlamaForCausalLM|llama",
    .norm_epsilon = 1e-6,
    .rope_theta = 10000,
    .context = 2048,
    .describe = describe,
    .describe_layer = describe_layer,
};
