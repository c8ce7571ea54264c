"""Llama and the families that share its attention."""

from ..slots import Slots, glu, matrix, under
from ..tensors import Config
from .stack import stack


def head_width(config: Config) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def grouped_attention(config: Config) -> Slots:
    width, head = config["hidden_size"], head_width(config)
    queries, keys = config["num_attention_heads"] * head, config["num_key_value_heads"] * head
    yield matrix("q_proj", queries, width)
    yield matrix("k_proj", keys, width)
    yield matrix("v_proj", keys, width)
    yield matrix("o_proj", width, queries)


def llama_layer(config: Config, index: int) -> Slots:
    yield from under("self_attn.", grouped_attention(config))
    yield from under("mlp.", glu(config["hidden_size"], config["intermediate_size"]))


def llama(config: Config) -> Slots:
    return stack(config, llama_layer)
