"""Real models' dimensions, and random values of a fitting size."""

import json

import numpy as np

COMMON = {
    "model_type": "kimi_linear",
    "architectures": ["KimiLinearForCausalLM"],
    "first_k_dense_replace": 1,
    "moe_renormalize": True,
    "moe_router_activation_func": "sigmoid",
    "num_expert_group": 1,
    "topk_group": 1,
    "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64,
    "v_head_dim": 128,
    "kv_lora_rank": 512,
    "mla_use_nope": True,
    "rms_norm_eps": 1e-5,
    "vocab_size": 163840,
    "tie_word_embeddings": False,
    "bos_token_id": 163584,
    "eos_token_id": 163586,
}
SHAPES = {
    "kimi-linear": dict(
        COMMON,
        hidden_size=2304,
        num_hidden_layers=27,
        intermediate_size=9216,
        moe_intermediate_size=1024,
        num_experts=256,
        num_experts_per_token=8,
        num_shared_experts=1,
        routed_scaling_factor=2.446,
        num_attention_heads=32,
        q_lora_rank=None,
        hidden_act="silu",
        linear_attn_config={"head_dim": 128, "num_heads": 32, "short_conv_kernel_size": 4},
    ),
    "k3": dict(
        COMMON,
        hidden_size=7168,
        num_hidden_layers=93,
        intermediate_size=33792,
        moe_intermediate_size=3072,
        num_experts=896,
        num_experts_per_token=16,
        num_shared_experts=2,
        routed_scaling_factor=1.0,
        num_attention_heads=96,
        q_lora_rank=1536,
        hidden_act="situ",
        activation_situ_beta=4.0,
        activation_situ_linear_beta=25.0,
        routed_expert_hidden_size=3584,
        latent_moe_use_norm=True,
        attn_res_block_size=12,
        mla_use_output_gate=True,
        linear_attn_config={
            "head_dim": 128,
            "num_heads": 96,
            "short_conv_kernel_size": 4,
            "use_full_rank_gate": True,
            "gate_lower_bound": -5.0,
        },
    ),
    "qwen3-moe": {
        "model_type": "qwen3_moe",
        "architectures": ["Qwen3MoeForCausalLM"],
        "hidden_size": 2048,
        "num_hidden_layers": 48,
        "intermediate_size": 6144,
        "moe_intermediate_size": 768,
        "num_experts": 128,
        "num_experts_per_tok": 8,
        "norm_topk_prob": True,
        "num_attention_heads": 32,
        "num_key_value_heads": 4,
        "head_dim": 128,
        "hidden_act": "silu",
        "rms_norm_eps": 1e-6,
        "rope_theta": 1e6,
        "vocab_size": 151936,
        "max_position_embeddings": 40960,
        "tie_word_embeddings": False,
        "bos_token_id": 151643,
        "eos_token_id": 151645,
    },
}
ROUTER_SKEW = 0.1  # a 15% cache then hits about as often as on data/routing/trace_kimi_300.jsonl
rng = np.random.default_rng(0)


def noise(count):
    return rng.bit_generator.random_raw(-(-count // 8)).view(np.uint8)[:count]


def configure(name, layers, experts):
    config = json.loads(json.dumps(SHAPES[name]))
    config["num_hidden_layers"] = layers = layers or config["num_hidden_layers"]
    config["num_experts"] = experts or config["num_experts"]
    if "attn_res_block_size" in config:
        config["attn_res_block_size"] = min(layers, config["attn_res_block_size"])
    if "linear_attn_config" not in config:
        return config
    latent = [n for n in range(1, layers + 1) if n % 4 == 0 or n == layers]
    config["linear_attn_config"].update(
        full_attn_layers=latent, kda_layers=[n for n in range(1, layers + 1) if n not in latent]
    )
    return config


def trunk_tensors(c):
    """Yield (name, shape, constant); a constant of None means a random quantized matrix."""
    yield "model.embed_tokens.weight", [c["vocab_size"], c["hidden_size"]], None
    yield from qwen_layers(c) if c["model_type"] == "qwen3_moe" else kimi_layers(c)
    yield "model.norm.weight", [c["hidden_size"]], 1.0
    yield "lm_head.weight", [c["vocab_size"], c["hidden_size"]], None


def qwen_layers(c):
    d, head = c["hidden_size"], c["head_dim"]
    wide, narrow = c["num_attention_heads"] * head, c["num_key_value_heads"] * head
    shapes = {
        "input_layernorm": [d],
        "self_attn.q_proj": [wide, d],
        "self_attn.k_proj": [narrow, d],
        "self_attn.v_proj": [narrow, d],
        "self_attn.q_norm": [head],
        "self_attn.k_norm": [head],
        "self_attn.o_proj": [d, wide],
        "post_attention_layernorm": [d],
        "mlp.gate": [c["num_experts"], d],
    }
    for layer in range(c["num_hidden_layers"]):
        for name, shape in shapes.items():
            yield f"model.layers.{layer}.{name}.weight", shape, 1.0 if len(shape) == 1 else None


def kimi_layers(c):
    d, heads, linear = c["hidden_size"], c["num_attention_heads"], c["linear_attn_config"]
    wide, rank, latent = heads * 128, c["q_lora_rank"], c.get("routed_expert_hidden_size")
    for layer in range(c["num_hidden_layers"]):
        matrices, vectors = {}, {"input_layernorm": d, "post_attention_layernorm": d}
        prefix = f"model.layers.{layer}."
        if layer + 1 in linear["kda_layers"]:
            attention = {
                "q_proj": [wide, d],
                "k_proj": [wide, d],
                "v_proj": [wide, d],
                "b_proj": [heads, d],
                "f_a_proj": [128, d],
                "f_b_proj": [wide, 128],
            }
            attention |= (
                {"g_proj": [wide, d]}
                if linear.get("use_full_rank_gate")
                else {"g_a_proj": [128, d], "g_b_proj": [wide, 128]}
            )
            vectors["self_attn.o_norm"] = 128
            for part in "qkv":
                yield f"{prefix}self_attn.{part}_conv1d.weight", [wide, 1, 4], (0.1, 0.1, 0.2, 0.9)
            yield prefix + "self_attn.A_log", [1, 1, heads, 1], 0.0
            yield prefix + "self_attn.dt_bias", [wide], -2.0
        else:
            attention = {"kv_a_proj_with_mqa": [576, d], "kv_b_proj": [heads * 256, 512]}
            attention |= (
                {"q_a_proj": [rank, d], "q_b_proj": [heads * 192, rank]}
                if rank
                else {"q_proj": [heads * 192, d]}
            )
            attention |= {"g_proj": [wide, d]} if c.get("mla_use_output_gate") else {}
            vectors["self_attn.kv_a_layernorm"] = 512
            vectors |= {"self_attn.q_a_layernorm": rank} if rank else {}
        matrices |= {f"self_attn.{k}": v for k, v in attention.items()}
        matrices["self_attn.o_proj"] = [d, wide]
        mlp, width = "mlp", c["intermediate_size"]
        if layer > 0:
            mlp = "block_sparse_moe.shared_experts"
            width = c["moe_intermediate_size"] * c["num_shared_experts"]
            matrices["block_sparse_moe.gate"] = [c["num_experts"], d]
            bias = np.random.default_rng(layer).normal(0, ROUTER_SKEW, c["num_experts"])
            yield prefix + "block_sparse_moe.gate.e_score_correction_bias", [bias.size], bias
            if latent:
                matrices["block_sparse_moe.routed_expert_down_proj"] = [latent, d]
                matrices["block_sparse_moe.routed_expert_up_proj"] = [d, latent]
                vectors["block_sparse_moe.routed_expert_norm"] = latent
        matrices |= {
            f"{mlp}.gate_proj": [width, d],
            f"{mlp}.up_proj": [width, d],
            f"{mlp}.down_proj": [d, width],
        }
        if c.get("attn_res_block_size"):
            for site in ("self_attention", "mlp"):
                vectors[f"{site}_res_norm"] = d
                yield f"{prefix}{site}_res_proj.weight", [1, d], (0.01, -0.01)
        yield from ((f"{prefix}{k}.weight", shape, None) for k, shape in matrices.items())
        yield from ((f"{prefix}{k}.weight", [n], 1.0) for k, n in vectors.items())
    if c.get("attn_res_block_size"):
        yield "model.output_attn_res_norm.weight", [d], 1.0
        yield "model.output_attn_res_proj.weight", [1, d], (0.01, -0.01)


def gain(name, columns):
    """Weight deviation: unit outputs, but small residual updates, so that tokens route apart."""
    if "embed_tokens" in name:
        return 1.0
    writes_residual = name.endswith(("o_proj.weight", ".down_proj.weight", "expert_up_proj.weight"))
    return (0.25 if writes_residual else 1.0) / columns**0.5


def nibbles(count):
    """Random 4-bit pairs of mean zero: code 0, which stands for -8, becomes code 8."""
    pairs = np.arange(256, dtype=np.uint8)
    pairs = pairs | np.where(pairs & 15, 0, 8) | np.where(pairs >> 4, 0, 128)
    return pairs.astype(np.uint8)[noise(count)]
