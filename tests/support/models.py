"""The tiny models, by name. `python -m support.models FOLDER` writes them all."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from . import configs, vocabulary
from .checkpoint import random_tensors, write_checkpoint
from .container import write_container
from .tensors import Config, write_json

KIMI = partial(vocabulary.write_tiktoken, controls=vocabulary.KIMI_CONTROLS)
XTML = partial(vocabulary.write_tiktoken, controls=vocabulary.K3_CONTROLS)
CHATML = partial(
    vocabulary.write_tokenizer_json,
    controls=vocabulary.CHATML_CONTROLS,
    template=vocabulary.CHATML_TEMPLATE,
)


@dataclass(frozen=True)
class Recipe:
    config: Config
    write_text_files: Callable[[Path], None] = CHATML
    dtype: str = "BF16"
    shards: int = 1
    seed: int = 0

    def write(self, folder: Path) -> None:
        tensors = random_tensors(self.config, self.seed, self.dtype)
        write_checkpoint(folder, self.config, tensors, self.shards)
        self.write_text_files(folder)
        if self.config["model_type"] == "kimi_k3":
            write_json(folder / "preprocessor_config.json", configs.K3_PREPROCESSOR)


CHECKPOINTS = {
    "kimi-linear": Recipe(configs.KIMI_LINEAR, KIMI, shards=3),
    "k3": Recipe(configs.K3, XTML, shards=4),
    "deepseek-v3": Recipe(configs.DEEPSEEK_V3),
    "deepseek-v3-fp8": Recipe(configs.DEEPSEEK_V3 | configs.FP8, shards=3),
    "k2": Recipe(configs.K2, KIMI),
    "llama": Recipe(configs.LLAMA),
    "llama-3-f16": Recipe(configs.LLAMA_3, dtype="F16"),
    "qwen2": Recipe(configs.QWEN2),
    "qwen3": Recipe(configs.QWEN3, dtype="F32"),
    "qwen3-moe": Recipe(configs.QWEN3_MOE, shards=2),
    "qwen3.5-moe": Recipe(configs.QWEN3_5_MOE, shards=2),
    "gpt-oss": Recipe(configs.GPT_OSS, shards=2),
    "granite-moe": Recipe(configs.GRANITE_MOE),
    "olmoe": Recipe(configs.OLMOE, dtype="F16", shards=3),
}

# For the tests that convert a model thousands of times.
SMALLEST = {"smallest": Recipe(configs.SMALLEST, KIMI, shards=2)}

# The checkpoint that each is made from, and the formats of its trunk and its experts.
CONTAINERS = {
    "kimi-linear.waste": ("kimi-linear", "Q4G", "VQ3R"),
    "kimi-linear-q8g-vq2r.waste": ("kimi-linear", "Q8G", "VQ2R"),
    "kimi-linear-q3g-vq4p.waste": ("kimi-linear", "Q3G", "VQ4P"),
    "kimi-linear-f32-vq3r.waste": ("kimi-linear", "F32", "VQ3R"),
    "k3.waste": ("k3", "Q4G", "VQ3R"),
}


def dequantized(container: Path) -> Path:
    """The checkpoint beside a tiny container that holds the same weights as F32."""
    return container.with_suffix(".f32")


def write_variant(folder: Path, name: str, seed: int = 0, **changes: Any) -> Path:
    """Writes a checkpoint with other weights, or with some keys of its config changed."""
    recipe = CHECKPOINTS[name]
    replace(recipe, config=recipe.config | changes, seed=seed).write(folder)
    return folder


def tiny_model(shelf: Path, name: str) -> Path:
    """The model's folder within `shelf`, written if it is not there yet."""
    folder = shelf / name
    if folder.exists():
        return folder
    if name in CONTAINERS:
        source, trunk, experts = CONTAINERS[name]
        write_container(tiny_model(shelf, source), folder, trunk, experts, dequantized(folder))
    else:
        (CHECKPOINTS | SMALLEST)[name].write(folder)
    return folder


if __name__ == "__main__":
    for model in [*CHECKPOINTS, *SMALLEST, *CONTAINERS]:
        tiny_model(Path(sys.argv[1]), model)
