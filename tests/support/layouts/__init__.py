"""The tensors that a published checkpoint holds, given its config."""

from collections.abc import Callable

from ..slots import Slots
from ..tensors import Config
from . import kimi, llama, qwen

LAYOUTS: dict[str, Callable[[Config], Slots]] = {
    "kimi_linear": kimi.kimi_linear,
    "kimi_k3": kimi.k3,
    "deepseek_v3": kimi.deepseek,
    "kimi_k2": kimi.deepseek,
    "llama": llama.llama,
    "granitemoe": llama.granite,
    "olmoe": llama.olmoe,
    "gpt_oss": llama.gpt_oss,
    "qwen2": qwen.qwen2,
    "qwen3": qwen.qwen3,
    "qwen3_moe": qwen.qwen3,
    "qwen3_5_moe": qwen.qwen3_5,
}


def layout(config: Config) -> Slots:
    return LAYOUTS[config["model_type"]](config)
