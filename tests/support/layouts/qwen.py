"""Qwen2.5, Qwen3 and Qwen3.5."""

from ..slots import Slot, Slots, glu, log_rates, matrix, norm, normal, step_biases, under
from ..tensors import Config
from .llama import dense, grouped_attention, separate_experts
from .stack import stack


def qwen2(config: Config) -> Slots:
    return stack(config, lambda _: [*grouped_attention(config, biased="qkv"), *dense(config)])


def normed_attention(config: Config, gated: bool = False) -> Slots:
    yield from grouped_attention(config, gated=gated)
    yield norm("self_attn.q_norm", config["head_dim"])
    yield norm("self_attn.k_norm", config["head_dim"])


def qwen3(config: Config) -> Slots:
    def layer(index: int) -> Slots:
        yield from normed_attention(config)
        if "num_experts" in config and index not in config["mlp_only_layers"]:
            yield from separate_experts(config, config["moe_intermediate_size"])
        else:
            yield from dense(config)

    return stack(config, layer)


def gated_delta_net(config: Config) -> Slots:
    width, heads = config["hidden_size"], config["linear_num_value_heads"]
    keys = config["linear_num_key_heads"] * config["linear_key_head_dim"]
    values = heads * config["linear_value_head_dim"]
    yield matrix("in_proj_qkv", 2 * keys + values, width)
    yield matrix("conv1d", 2 * keys + values, 1, config["linear_conv_kernel_dim"])
    yield matrix("in_proj_z", values, width)
    yield matrix("in_proj_b", heads, width)
    yield matrix("in_proj_a", heads, width)
    yield Slot("dt_bias", "BF16", (heads,), step_biases)
    yield Slot("A_log", "F32", (heads,), log_rates)
    yield norm("norm", config["linear_value_head_dim"], "F32")
    yield matrix("out_proj", width, values)


def stacked_experts(config: Config) -> Slots:
    width, inner = config["hidden_size"], config["moe_intermediate_size"]
    experts = config["num_experts"]
    yield matrix("gate", experts, width)
    yield Slot("experts.gate_up_proj", "BF16", (experts, 2 * inner, width), normal(width**-0.5))
    yield Slot("experts.down_proj", "BF16", (experts, width, inner), normal(inner**-0.5))
    yield from under("shared_expert.", glu(width, config["shared_expert_intermediate_size"]))
    yield matrix("shared_expert_gate", 1, width)


def qwen3_5(config: Config) -> Slots:
    text = config["text_config"]

    def layer(index: int) -> Slots:
        if text["layer_types"][index] == "linear_attention":
            yield from under("linear_attn.", gated_delta_net(text))
        else:
            yield from normed_attention(text, gated=True)
        yield from under("mlp.", stacked_experts(text))

    for slot in stack(text, layer, root="model.language_model."):
        # These norms store their gain less one.
        adds_one = slot.name.endswith("norm.weight") and ".linear_attn." not in slot.name
        yield slot._replace(draw=normal(0.25)) if adds_one else slot
    # Stand for the parts of the release that text does not use.
    yield norm("model.visual.merger.norm", 24)
    yield matrix("mtp.fc", text["hidden_size"], 2 * text["hidden_size"])
