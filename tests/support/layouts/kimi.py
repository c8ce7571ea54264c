"""Kimi-Linear, Kimi K3, DeepSeek-V3 and Kimi K2."""

import math
from collections.abc import Iterable
from functools import partial

import numpy as np

from ..slots import (
    Random,
    Slot,
    Slots,
    bias,
    glu,
    integers,
    log_rates,
    matrix,
    norm,
    numbered,
    step_biases,
    under,
    uniform,
)
from ..tensors import Array, Config, Shape
from .stack import stack


def delta_attention(config: Config) -> Slots:
    linear, width = config["linear_attn_config"], config["hidden_size"]
    heads, head = linear["num_heads"], linear["head_dim"]
    inner, taps = heads * head, linear["short_conv_kernel_size"]
    is_k3 = "gate_lower_bound" in linear
    small_type = "F32" if is_k3 else "BF16"

    def padded_rates(random: Random, shape: Shape) -> Array:
        return np.pad(random.uniform(-0.5, 1, heads), (0, shape[0] - heads))

    for part in "qkv":
        yield matrix(f"{part}_proj", inner, width)
        yield matrix(f"{part}_conv1d", inner, 1, taps, dtype=small_type)
    yield matrix("f_a_proj", head, width)
    yield matrix("f_b_proj", inner, head)
    yield Slot("dt_bias", "F32", (inner,), step_biases)
    yield matrix("b_proj", heads, width)
    if is_k3:
        yield Slot("A_log", "F32", (head,), padded_rates)
        yield matrix("g_proj", inner, width)
    else:
        yield Slot("A_log", "F32", (1, 1, heads, 1), log_rates)
        yield matrix("g_a_proj", head, width)
        yield matrix("g_b_proj", inner, head)
    yield norm("o_norm", head, small_type)
    yield matrix("o_proj", width, inner)


def latent_attention(config: Config) -> Slots:
    width, heads = config["hidden_size"], config["num_attention_heads"]
    plain, rotary, value = (config[f"{part}_head_dim"] for part in ("qk_nope", "qk_rope", "v"))
    rank, query_rank = config["kv_lora_rank"], config["q_lora_rank"]
    if query_rank:
        yield matrix("q_a_proj", query_rank, width, gain=0.02)
        yield norm("q_a_layernorm", query_rank)
        yield matrix("q_b_proj", heads * (plain + rotary), query_rank)
    else:
        yield matrix("q_proj", heads * (plain + rotary), width)
    yield matrix("kv_a_proj_with_mqa", rank + rotary, width, gain=0.2)
    yield norm("kv_a_layernorm", rank)
    yield matrix("kv_b_proj", heads * (plain + value), rank)
    if config.get("mla_use_output_gate"):
        yield matrix("g_proj", heads * value, width)
    yield matrix("o_proj", width, heads * value)


def as_mxfp4(slots: Iterable[Slot]) -> Slots:
    for name, _, (rows, columns), _ in slots:
        yield Slot(f"{name}_packed", "U8", (rows, columns // 2), integers(0, 256))
        yield Slot(f"{name}_scale", "U8", (rows, columns // 32), integers(120, 123))


def fp8_codes(random: Random, shape: Shape) -> Array:
    """Every code but the two NaNs; their root mean square is about 100."""
    return integers(0, 127)(random, shape) | integers(0, 2)(random, shape) << 7


def as_fp8(slots: Iterable[Slot], block: list[int]) -> Slots:
    for slot in slots:
        if not slot.name.endswith(("_proj.weight", "_proj_with_mqa.weight")):
            yield slot
            continue
        blocks = tuple(math.ceil(size / side) for size, side in zip(slot.shape, block, strict=True))
        scale = 0.01 / math.sqrt(slot.shape[1])
        yield Slot(slot.name, "F8_E4M3", slot.shape, fp8_codes)
        yield Slot(f"{slot.name}_scale_inv", "F32", blocks, uniform(scale / 2, scale * 1.5))


def kimi_mixture(config: Config) -> Slots:
    width, inner = config["hidden_size"], config["moe_intermediate_size"]
    experts, latent = config["num_experts"], config.get("routed_expert_hidden_size")
    yield matrix("gate", experts, width)
    yield bias("gate.e_score_correction_bias", experts, dtype="F32" if latent else "BF16")
    yield from under("shared_experts.", glu(width, inner * config["num_shared_experts"]))
    expert = glu(latent or width, inner, "w1 w3 w2")
    if "quantization_config" in config:
        expert = as_mxfp4(expert)
    yield from numbered("experts", experts, expert)
    if latent:
        # Large enough to reach both caps of SiTU.
        yield matrix("routed_expert_down_proj", latent, width, gain=8)
        yield norm("routed_expert_norm", latent)
        yield matrix("routed_expert_up_proj", width, latent)


def blend(site: str, width: int) -> Slots:
    yield norm(f"{site}_res_norm", width)
    yield matrix(f"{site}_res_proj", 1, width)


def kimi_layer(config: Config, index: int) -> Slots:
    is_delta = index + 1 in config["linear_attn_config"]["kda_layers"]
    yield from under("self_attn.", (delta_attention if is_delta else latent_attention)(config))
    if index < config["first_k_dense_replace"]:
        yield from under("mlp.", glu(config["hidden_size"], config["intermediate_size"]))
    else:
        yield from under("block_sparse_moe.", kimi_mixture(config))
    if config.get("attn_res_block_size"):
        yield from blend("self_attention", config["hidden_size"])
        yield from blend("mlp", config["hidden_size"])


def kimi_linear(config: Config) -> Slots:
    return stack(config, partial(kimi_layer, config))


def vision_tower(config: Config) -> Slots:
    width, inner = config["vt_hidden_size"], config["vt_intermediate_size"]
    attention, patch = config["qkv_hidden_size"], config["patch_size"]
    grid = config["init_pos_emb_height"], config["init_pos_emb_width"]
    yield matrix("patch_embed.proj", width, 3, patch, patch, gain=1 / math.sqrt(3 * patch))
    yield matrix("patch_embed.pos_emb", *grid, width)
    block = [
        norm("norm0", width),
        matrix("wqkv", 3 * attention, width),
        matrix("wo", width, attention),
        norm("norm1", width),
        matrix("mlp.fc0", inner, width),
        matrix("mlp.fc1", width, inner),
    ]
    yield from numbered("encoder.blocks", config["vt_num_hidden_layers"], block)
    yield norm("encoder.final_layernorm", width)


def k3(config: Config) -> Slots:
    text, vision = config["text_config"], config["vision_config"]
    width, cell = text["hidden_size"], 4 * vision["mm_hidden_size"]
    yield from under("language_model.", kimi_linear(text))
    yield from blend("language_model.model.output_attn", width)
    yield matrix("mm_projector.proj.0", cell, cell)
    yield matrix("mm_projector.proj.2", width, cell)
    yield norm("mm_projector.post_norm", width)
    yield from under("vision_tower.", vision_tower(vision))


def deepseek_layer(config: Config, index: int) -> Slots:
    width, inner = config["hidden_size"], config["moe_intermediate_size"]
    experts = config["n_routed_experts"]
    yield from under("self_attn.", latent_attention(config))
    if config["model_type"] == "kimi_k2":
        yield bias("self_attn.rotary_emb.inv_freq", 56)  # published, and wrong: must be ignored
    if index < config["first_k_dense_replace"]:
        yield from under("mlp.", glu(width, config["intermediate_size"]))
        return
    yield matrix("mlp.gate", experts, width)
    yield bias("mlp.gate.e_score_correction_bias", experts, dtype="F32")
    yield from under("mlp.shared_experts.", glu(width, inner * config["n_shared_experts"]))
    yield from numbered("mlp.experts", experts, glu(width, inner))


def deepseek(config: Config) -> Slots:
    # The multi-token-prediction module is stored as one more layer, outside the forward pass.
    layers = config["num_hidden_layers"] + config["num_nextn_predict_layers"]
    slots = stack(config | {"num_hidden_layers": layers}, partial(deepseek_layer, config))
    quantization = config.get("quantization_config")
    return as_fp8(slots, quantization["weight_block_size"]) if quantization else slots
