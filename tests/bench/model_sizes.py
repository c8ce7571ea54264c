"""Prints the sizes in docs/models.md, from waste_plan on empty files of each model's real shape.

PYTHONPATH=tests python tests/bench/model_sizes.py
"""

import json
import math
import tempfile
from pathlib import Path

import numpy as np

from support import configs, sparse
from support.banks import Bank
from support.container import text_config, trunk_entry, trunk_format
from support.layouts import layout
from support.slots import Slot, seeded
from support.sql import Database
from support.tensors import Config, safetensors_header, write_json
from support.trunk import encode


def sized(
    base: Config,
    vocabulary: int,
    layers: int,
    width: int,
    heads: int,
    key_heads: int,
    **rest: object,
) -> Config:
    sizes = {"vocab_size": vocabulary, "num_hidden_layers": layers, "hidden_size": width}
    return base | sizes | {"num_attention_heads": heads, "num_key_value_heads": key_heads} | rest


def gpt_oss(layers: int, experts: int) -> Config:
    rest = {"head_dim": 64, "intermediate_size": 2880, "sliding_window": 128, "layer_types": None}
    return sized(
        configs.GPT_OSS,
        201088,
        layers,
        2880,
        64,
        8,
        num_local_experts=experts,
        num_experts_per_tok=4,
        **rest,
    )


EIGHT = {"num_experts_per_tok": 8}
QWEN3 = configs.QWEN3_MOE | EIGHT | {"head_dim": 128, "num_experts": 128}
QWEN3_5 = sized(configs.QWEN3_5_MOE["text_config"] | EIGHT, 248320, 40, 2048, 16, 2) | {
    "layer_types": (["linear_attention"] * 3 + ["full_attention"]) * 10,
    "head_dim": 256,
    "linear_num_key_heads": 16,
    "linear_num_value_heads": 32,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
    "num_experts": 256,
    "moe_intermediate_size": 512,
    "shared_expert_intermediate_size": 512,
}
LATENT = {"kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128}
KIMI_LINEAR = sized(configs.KIMI_LINEAR | LATENT, 163840, 27, 2304, 32, 32) | {
    "linear_attn_config": configs.DELTA
    | {"num_heads": 32, "head_dim": 128, "kda_layers": [n for n in range(1, 27) if n % 4]},
    "intermediate_size": 9216,
    "moe_intermediate_size": 1024,
    "num_experts": 256,
    "num_experts_per_token": 8,
}
DEEPSEEK = (
    LATENT
    | EIGHT
    | configs.FP8
    | {"q_lora_rank": 1536, "intermediate_size": 18432, "moe_intermediate_size": 2048}
)
MODELS = {
    "SmolLM2-135M": sized(
        configs.LLAMA, 49152, 30, 576, 9, 3, intermediate_size=1536, tie_word_embeddings=True
    ),
    "Granite 3.1 1B-A400M": sized(
        configs.GRANITE_MOE | EIGHT,
        49155,
        24,
        1024,
        16,
        8,
        intermediate_size=512,
        num_local_experts=32,
    ),
    "OLMoE-1B-7B": sized(
        configs.OLMOE | EIGHT, 50304, 16, 2048, 16, 16, intermediate_size=1024, num_experts=64
    ),
    "gpt-oss-20b": gpt_oss(24, 32),
    "Qwen3-30B-A3B": sized(QWEN3, 151936, 48, 2048, 32, 4, moe_intermediate_size=768),
    "Qwen3.5-35B-A3B": configs.QWEN3_5_MOE | {"text_config": QWEN3_5},
    "Kimi-Linear-48B-A3B": KIMI_LINEAR,
    "gpt-oss-120b": gpt_oss(36, 128),
    "Qwen3-235B-A22B": sized(QWEN3, 151936, 94, 4096, 64, 4, moe_intermediate_size=1536),
    "DeepSeek-V3": sized(
        configs.DEEPSEEK_V3 | DEEPSEEK,
        129280,
        61,
        7168,
        128,
        128,
        n_routed_experts=256,
        first_k_dense_replace=3,
    ),
    "Kimi K2": sized(configs.K2 | DEEPSEEK, 163840, 61, 7168, 64, 64, n_routed_experts=384),
    "Kimi K3": sparse.CONFIG,
}


def write_checkpoint(folder: Path, config: Config) -> None:
    header, size = safetensors_header(slot[:3] for slot in layout(config))
    sparse.write_sparse(folder / "model.safetensors", len(header) + size, {0: header})
    write_json(folder / "config.json", config)


def banks_of(config: Config) -> list[Bank]:
    experts = (
        config.get("num_experts")
        or config.get("n_routed_experts")
        or config.get("num_local_experts")
    )
    width = config.get("routed_expert_hidden_size", config["hidden_size"])
    inner = config.get("moe_intermediate_size", config["intermediate_size"])
    layers = range(config.get("first_k_dense_replace", 0), config["num_hidden_layers"])
    return [Bank("VQ3R", n, 9 * i, experts, width, inner) for i, n in enumerate(layers) if experts]


def in_trunk(slot: Slot, layers: int) -> bool:
    expert = (
        ".experts." in slot.name and not slot.name.endswith("_bias")
    ) or "put_linear" in slot.name
    return not (expert or slot.name.endswith("_scale_inv") or f"layers.{layers}." in slot.name)


def write_container(folder: Path, config: Config) -> None:
    trunk, offset, text = [], 0, text_config(config)
    for slot in layout(config):
        if in_trunk(slot, text["num_hidden_layers"]):
            form, rows = trunk_format(slot.name, slot.shape, "Q4G"), math.prod(slot.shape[:-1])
            values, scales, _ = encode(np.zeros(slot.shape[-1]), form)
            trunk.append(
                trunk_entry(
                    slot.name, slot.shape, form, offset, (rows * len(values), rows * len(scales))
                )
            )
            offset += trunk[-1]["bytes"]
    sparse.write_sparse(folder / "trunk.bin", offset, {})
    banks = banks_of(text)
    books = (bank.codebook_records(bank.random_codebooks(seeded("sizes"))) for bank in banks)
    (folder / "codebooks.bin").write_bytes(b"".join(books))
    for bank in banks:
        sparse.write_sparse(folder / bank.entry["file"], bank.entry["bytes"], {})
    layers = {bank.layer: bank.entry for bank in banks}
    write_json(
        folder / "manifest.json",
        {"format_version": 0, "config": config, "layers": layers, "trunk": trunk},
    )


def measure(folder: Path) -> list[str]:
    """Its size, its least memory, and enough for its trunk and a quarter of its experts."""
    plan = json.loads(
        Database().one("SELECT waste_plan(?, ?)", folder, {"context": 4096, "budget": "1M"})
    )
    comfortable = (
        plan["floor_bytes"]
        - plan["ring_bytes"]
        - plan["trunk_bytes"]
        + plan["full_trunk_bytes"]
        + max(plan["full_cache_bytes"] // 4 - plan["cache_bytes"], 0)
    )
    sizes = sum(file.stat().st_size for file in folder.iterdir()), plan["floor_bytes"], comfortable
    return [f"{size / 1e9:.{0 if size > 1e10 else 1}f}" for size in sizes]


if __name__ == "__main__":
    for name, model in MODELS.items():
        with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
            write_checkpoint(Path(first), model)
            write_container(Path(second), model)
            pairs = zip(measure(Path(first)), measure(Path(second)), strict=True)
            print(f"| {name} |", " | ".join(f"{a} / {b}" for a, b in pairs), "|", flush=True)
