"""The same shapes as a GGUF file, for llama.cpp and ik_llama.cpp."""

import gguf
import numpy as np

from .shapes import gain, nibbles, noise, rng, trunk_tensors

GGUF_NAMES = {
    "embed_tokens": "token_embd",
    "norm": "output_norm",
    "lm_head": "output",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "q_proj": "attn_q",
    "k_proj": "attn_k",
    "v_proj": "attn_v",
    "o_proj": "attn_output",
    "b_proj": "ssm_beta",
    "f_a_proj": "ssm_f_a",
    "f_b_proj": "ssm_f_b",
    "g_a_proj": "ssm_g_a",
    "g_b_proj": "ssm_g_b",
    "o_norm": "ssm_norm",
    "q_conv1d": "ssm_conv1d_q",
    "k_conv1d": "ssm_conv1d_k",
    "v_conv1d": "ssm_conv1d_v",
    "kv_a_proj_with_mqa": "attn_kv_a_mqa",
    "gate": "ffn_gate_inp",
    "kv_a_layernorm": "attn_kv_a_norm",
    "gate_proj": "ffn_gate",
    "up_proj": "ffn_up",
    "down_proj": "ffn_down",
    "A_log": "ssm_a",
    "dt_bias": "ssm_dt.bias",
    "e_score_correction_bias": "exp_probs_b.bias",
    "kv_b_proj": "attn_kv_b",
    "q_norm": "attn_q_norm",
    "k_norm": "attn_k_norm",
}


def gguf_tensors(c):
    """Yield (name, shape, constant, deviation) in llama.cpp's naming."""
    heads, d, inner = c["num_attention_heads"], c["hidden_size"], c["moe_intermediate_size"]
    for name, shape, constant in trunk_tensors(c):
        parts = name.removesuffix(".weight").split(".")
        block = f"blk.{parts[2]}." if "layers" in parts else ""
        short = GGUF_NAMES[parts[-1]] + ("_shexp" if "shared_experts" in parts else "")
        deviation = gain(name, shape[-1])
        if short == "attn_kv_b":
            yield block + "attn_k_b.weight", [heads, 512, 128], None, deviation
            yield block + "attn_v_b.weight", [heads, 128, 512], None, deviation
            continue
        suffix = ".weight" if name.endswith(".weight") else ""
        yield block + short + suffix, shape, -1.0 if short == "ssm_a" else constant, deviation
        if short == "ffn_gate_inp":
            for part in ("gate", "up"):
                yield f"{block}ffn_{part}_exps.weight", [shape[0], inner, d], None, d**-0.5
            yield block + "ffn_down_exps.weight", [shape[0], d, inner], None, 0.25 * inner**-0.5


def kimi_settings(c):
    latent = c["linear_attn_config"]["full_attn_layers"]
    return {
        "expert_used_count": c["num_experts_per_token"],
        "expert_shared_count": 1,
        "expert_gating_func": 2,
        "leading_dense_block_count": 1,
        "attention.key_length": 576,
        "attention.value_length": 512,
        "attention.kv_lora_rank": 512,
        "attention.key_length_mla": 192,
        "attention.value_length_mla": 128,
        "rope.dimension_count": 64,
        "ssm.conv_kernel": 4,
        "kda.head_dim": 128,
        "attention.head_count_kv": [int(n + 1 in latent) for n in range(c["num_hidden_layers"])],
        "expert_weights_scale": c["routed_scaling_factor"],
    }


def qwen_settings(c):
    return {
        "expert_used_count": c["num_experts_per_tok"],
        "attention.head_count_kv": c["num_key_value_heads"],
        "attention.key_length": c["head_dim"],
        "attention.value_length": c["head_dim"],
        "rope.freq_base": c["rope_theta"],
    }


def start_gguf(c, out):
    is_qwen = c["model_type"] == "qwen3_moe"
    name = "qwen3moe" if is_qwen else "kimi-linear"
    writer = gguf.GGUFWriter(out, name)
    adders = {int: writer.add_uint32, float: writer.add_float32, list: writer.add_array}
    for key, value in {
        "context_length": 32768,
        "embedding_length": c["hidden_size"],
        "block_count": c["num_hidden_layers"],
        "vocab_size": c["vocab_size"],
        "feed_forward_length": c["intermediate_size"],
        "expert_count": c["num_experts"],
        "expert_feed_forward_length": c["moe_intermediate_size"],
        "attention.head_count": c["num_attention_heads"],
        "attention.layer_norm_rms_epsilon": c["rms_norm_eps"],
        **(qwen_settings(c) if is_qwen else kimi_settings(c)),
    }.items():
        adders[type(value)](f"{name}.{key}", value)
    writer.add_tokenizer_model("no_vocab" if is_qwen else "none")
    return writer


def write_gguf(c, out):
    """Q4_0, llama.cpp's fastest x86 format, with the same 8-bit embedding and head."""
    writer = start_gguf(c, out)
    kinds, tensors = gguf.GGMLQuantizationType, list(gguf_tensors(c))

    def kind(name, constant):
        if constant is not None or "gate_inp" in name:
            return kinds.F32
        return kinds.Q4_0 if name.startswith("blk") else kinds.Q8_0

    for name, shape, constant, _ in tensors:
        block, size = gguf.GGML_QUANT_SIZES[kind(name, constant)]
        writer.add_tensor_info(
            name, shape, np.float32, int(np.prod(shape)) // block * size, kind(name, constant)
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for name, shape, constant, deviation in tensors:
        count, wide = int(np.prod(shape)), kind(name, constant) == kinds.Q8_0
        if constant is not None:
            data = np.resize(np.float32(constant), count)
        elif kind(name, constant) == kinds.F32:
            data = rng.normal(0, deviation, count).astype(np.float32)
        else:
            data = (noise(count // 32 * 34) if wide else nibbles(count // 32 * 18)).reshape(
                count // 32, -1
            )
            data[:, :2] = np.float16([deviation / (73.9 if wide else 4.18)]).view(np.uint8)
        writer.write_tensor_data(data)
    writer.close()
