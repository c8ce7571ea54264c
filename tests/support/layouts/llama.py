"""Llama, and the mixtures built on its attention: Granite, OLMoE and gpt-oss."""

from ..slots import Slot, Slots, bias, glu, integers, matrix, norm, normal, numbered, under
from ..tensors import Config
from .stack import stack


def head_width(config: Config) -> int:
    return config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]


def grouped_attention(config: Config, biased: str = "", gated: bool = False) -> Slots:
    """`biased` has the first letter of each projection that has a bias."""
    width, head = config["hidden_size"], head_width(config)
    queries, keys = config["num_attention_heads"] * head, config["num_key_value_heads"] * head
    shapes = {
        "q": (2 * queries if gated else queries, width),
        "k": (keys, width),
        "v": (keys, width),
        "o": (width, queries),
    }
    for part, (rows, columns) in shapes.items():
        yield matrix(f"self_attn.{part}_proj", rows, columns)
        if part in biased:
            yield bias(f"self_attn.{part}_proj.bias", rows)


def dense(config: Config) -> Slots:
    return under("mlp.", glu(config["hidden_size"], config["intermediate_size"]))


def separate_experts(config: Config, inner: int) -> Slots:
    yield matrix("mlp.gate", config["num_experts"], config["hidden_size"])
    yield from numbered("mlp.experts", config["num_experts"], glu(config["hidden_size"], inner))


def llama(config: Config) -> Slots:
    return stack(config, lambda _: [*grouped_attention(config), *dense(config)])


def granite(config: Config) -> Slots:
    width, inner = config["hidden_size"], config["intermediate_size"]
    experts = config["num_local_experts"]
    layer = [
        *grouped_attention(config),
        matrix("block_sparse_moe.router.layer", experts, width),
        matrix("block_sparse_moe.input_linear", experts, 2 * inner, width),
        matrix("block_sparse_moe.output_linear", experts, width, inner),
    ]
    return stack(config, lambda _: layer)


def olmoe(config: Config) -> Slots:
    layer = [
        *grouped_attention(config),
        norm("self_attn.q_norm", config["num_attention_heads"] * head_width(config)),
        norm("self_attn.k_norm", config["num_key_value_heads"] * head_width(config)),
        *separate_experts(config, config["intermediate_size"]),
    ]
    return stack(config, lambda _: layer)


def stacked_mxfp4(name: str, experts: int, rows: int, columns: int, exponent: int) -> Slots:
    blocks = experts, rows, columns // 32
    yield Slot(f"{name}_blocks", "U8", (*blocks, 16), integers(0, 256))
    yield Slot(f"{name}_scales", "U8", blocks, integers(exponent, exponent + 3))
    yield bias(f"{name}_bias", experts, rows)


def gpt_oss(config: Config) -> Slots:
    width, inner = config["hidden_size"], config["intermediate_size"]
    experts = config["num_local_experts"]
    layer = [
        *grouped_attention(config, biased="qkvo"),
        Slot("self_attn.sinks", "BF16", (config["num_attention_heads"],), normal(2)),
        matrix("mlp.router", experts, width),
        bias("mlp.router.bias", experts),
        # Large enough that some values pass `swiglu_limit`.
        *stacked_mxfp4("mlp.experts.gate_up_proj", experts, 2 * inner, width, exponent=122),
        *stacked_mxfp4("mlp.experts.down_proj", experts, width, inner, exponent=118),
    ]
    return stack(config, lambda _: layer)
