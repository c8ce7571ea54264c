"""Kimi K3 at its real size, in files that are almost wholly holes.

The weights are zero but for a few. Those make the model answer "a" with "ok", and make every layer
choose its last experts, so that a wrong offset deep in a file shows.
"""

import math
import zlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from . import configs, vocabulary
from .banks import HEADER, Bank
from .checkpoint import shard_name, write_index
from .container import plan_banks, trunk_entry, trunk_format, write_manifest, write_vocabulary
from .layouts import layout
from .slots import Slot, seeded
from .tensors import Array, Config, Tensor, safetensors_header, stored_bytes, write_json
from .trunk import encode

SHARDS = 96
LATENT_LAYERS = [*range(4, 93, 4), 93]
TEXT: Config = configs.K3_TEXT | {
    "num_hidden_layers": 93,
    "hidden_size": 7168,
    "vocab_size": 163840,
    "intermediate_size": 33792,
    "attn_res_block_size": 12,
    "linear_attn_config": {
        **configs.K3_TEXT["linear_attn_config"],
        "num_heads": 96,
        "head_dim": 128,
        "full_attn_layers": LATENT_LAYERS,
        "kda_layers": [layer for layer in range(1, 94) if layer not in LATENT_LAYERS],
    },
    "num_attention_heads": 96,
    "num_key_value_heads": 96,
    "q_lora_rank": 1536,
    "kv_lora_rank": 512,
    "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64,
    "v_head_dim": 128,
    "num_experts": 896,
    "num_experts_per_token": 16,
    "moe_intermediate_size": 3072,
    "routed_expert_hidden_size": 3584,
}
VISION: Config = configs.K3["vision_config"] | {
    "init_pos_emb_height": 64,
    "init_pos_emb_width": 64,
    "vt_num_hidden_layers": 27,
    "vt_num_attention_heads": 12,
    "vt_hidden_size": 1024,
    "vt_intermediate_size": 4096,
    "qkv_hidden_size": 1536,
    "mm_hidden_size": 1024,
    "text_hidden_size": 7168,
}
CONFIG: Config = configs.K3 | {"text_config": TEXT, "vision_config": VISION}
CHOSEN_EXPERTS = range(896 - 16, 896)
PROMPT, REPLY = "a", "ok"


def nonzero_rows(slot: Slot) -> Iterator[tuple[int, Array]]:
    """Each token is embedded as a channel of its own, which the head maps to the next token."""
    channels = np.arange(slot.shape[-1])
    if slot.name.endswith(("embed_tokens.weight", "lm_head.weight")):
        for token, following in pairwise((PROMPT + REPLY).encode()):
            yield following if "lm_head" in slot.name else token, 1.0 * (channels == token)
    elif slot.name.endswith("model.norm.weight"):
        yield 0, np.ones(slot.shape)
    elif slot.name.endswith("e_score_correction_bias"):
        yield 0, 1.0 * np.isin(channels, CHOSEN_EXPERTS)


def write_sparse(path: Path, size: int, pieces: dict[int, bytes]) -> None:
    with path.open("wb") as file:
        file.truncate(size)
        for offset, piece in pieces.items():
            file.seek(offset)
            file.write(piece)


def shard_of(name: str) -> int:
    if name.startswith("language_model.model.layers."):
        return int(name.split(".")[3])
    return 93 + ["language_model", "mm_projector", "vision_tower"].index(name.split(".")[0])


def write_shard(path: Path, slots: list[Slot]) -> int:
    header, size = safetensors_header(slot[:3] for slot in slots)
    pieces, offset = {0: header}, len(header)
    for slot in slots:
        for row, values in nonzero_rows(slot) if slot.dtype != "U8" else ():
            stored = Tensor.rounded(slot.dtype, values).stored
            pieces[offset + row * stored.nbytes] = stored.tobytes()
        offset += stored_bytes(slot.dtype, slot.shape)
    write_sparse(path, offset, pieces)
    return size


def write_sparse_checkpoint(folder: Path) -> None:
    shards: dict[str, list[Slot]] = defaultdict(list)
    for slot in sorted(layout(CONFIG), key=lambda slot: (slot.dtype == "U8", slot.name)):
        shards[shard_name(shard_of(slot.name), SHARDS)].append(slot)
    size = sum(write_shard(folder / file, slots) for file, slots in shards.items())
    write_index(folder, {slot.name: file for file, slots in shards.items() for slot in slots}, size)
    write_json(folder / "config.json", CONFIG)
    write_json(folder / "preprocessor_config.json", configs.K3_PREPROCESSOR)
    vocabulary.write_tiktoken(folder, vocabulary.K3_CONTROLS)


def write_sparse_trunk(path: Path) -> list[Config]:
    entries, pieces, offset = [], {}, 0
    for slot in layout(CONFIG):
        if ".experts." in slot.name:
            continue
        form, rows = trunk_format(slot.name, slot.shape, "Q4G"), math.prod(slot.shape[:-1])
        values, scales, _ = encode(np.zeros(slot.shape[-1]), form)
        sizes = rows * len(values), rows * len(scales)
        for row, weights in nonzero_rows(slot):
            values, scales, _ = encode(weights, form)
            pieces[offset + row * len(values)] = values
            pieces[offset + sizes[0] + row * len(scales)] = scales
        entries.append(trunk_entry(slot.name, slot.shape, form, offset, sizes))
        offset += sum(sizes)
    write_sparse(path, offset, pieces)
    return entries


def write_sparse_banks(folder: Path, banks: list[Bank]) -> None:
    """Only the chosen experts get a header, so reading any other is an error."""
    checksum = zlib.crc32(bytes(banks[0].offsets[-1] - HEADER.size))
    books = banks[0].random_codebooks(seeded("banks"))
    (folder / "codebooks.bin").write_bytes(b"".join(bank.codebook_records(books) for bank in banks))
    for bank in banks:
        headers = {expert * bank.stride: bank.header(expert, checksum) for expert in CHOSEN_EXPERTS}
        write_sparse(folder / bank.entry["file"], bank.entry["bytes"], headers)


def write_sparse_container(folder: Path) -> None:
    banks = plan_banks(CONFIG, "VQ3R")
    write_sparse_banks(folder, banks)
    write_manifest(folder, CONFIG, write_sparse_trunk(folder / "trunk.bin"), banks)
    vocabulary.write_tiktoken(folder, vocabulary.K3_CONTROLS)
    write_vocabulary(folder, folder)
