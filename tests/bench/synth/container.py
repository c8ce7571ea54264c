"""A container of random weights: VQ3R experts as warp writes them, or our own TCQ3."""

import base64
import json
import struct
import zlib
from itertools import chain, islice, product

import numpy as np

from .shapes import gain, nibbles, noise, rng, trunk_tensors

SPECIALS = [
    "[BOS]",
    "[EOS]",
    "<|im_end|>",
    "<|im_user|>",
    "<|im_assistant|>",
    "<|im_system|>",
    "<|im_middle|>",
]
STAGE_RMS = (0.82, 0.47, 0.27)  # of the three codebook stages, for weights of unit variance
TRELLIS_RMS = 51.3 / 512  # of TCQ3's levels, before a row's scale


def write_trunk(config, file):
    index = []
    for name, shape, constant in trunk_tensors(config):
        entry, count = (
            {"name": name, "shape": shape, "off": file.tell(), "fmt": 0},
            int(np.prod(shape)),
        )
        if constant is not None:
            file.write(np.resize(np.float32(constant), count))
        else:
            wide = "embed_tokens" in name or "lm_head" in name
            file.write(
                np.maximum(noise(count).view(np.int8), -127) if wide else nibbles(count // 2)
            )
            entry.update(fmt=2 if wide else 3, group=128, scale_off=file.tell())
            scale = gain(name, shape[1]) / (73.9 if wide else 4.18)
            file.write((scale * rng.uniform(0.8, 1.2, count // 128)).astype(np.float16))
        index.append(dict(entry, bytes=file.tell() - entry["off"]))
    return index


def write_bank(config, layer, codebook_base, trellis, file):
    inner = config["moe_intermediate_size"]
    outer = config.get("routed_expert_hidden_size") or config["hidden_size"]
    matrix = inner * outer * 3 // 8
    scales = np.repeat([outer**-0.5, 0.25 * inner**-0.5], [2 * inner, outer])
    start, code, scales = (64, 103, scales / TRELLIS_RMS) if trellis else (48, 4, scales)
    pages = -(-(start + 3 * matrix + 2 * scales.size) // 4096)
    for expert in range(config["num_experts"]):
        row_scales = (scales * rng.uniform(0.8, 1.2, scales.size)).astype(np.float16)
        payload = bytes(start - 48) + noise(3 * matrix).tobytes() + row_scales.tobytes()
        offsets = [start + k * matrix for k in range(4)]
        header = struct.pack(
            "<4sHHBxH4x6I8x",
            b"WEXP",
            layer,
            expert,
            code,
            codebook_base,
            pages,
            *offsets,
            zlib.crc32(payload),
        )
        file.write((header + payload).ljust(pages * 4096, b"\0"))
    return file.tell()


def write_tokenizer(config, out):
    """A full-size vocabulary: every byte, then short runs of letters with and without a space."""
    first = config["bos_token_id"]
    runs = (bytes(run) for n in range(1, 5) for run in product(range(97, 123), repeat=n))
    words = (word for run in runs for word in (run, b" " + run) if len(word) > 1)
    tokens = islice(chain((bytes([b]) for b in range(256)), words), first)
    ranks = (b"%s %d\n" % (base64.b64encode(token), rank) for rank, token in enumerate(tokens))
    (out / "tokenizer.model").write_bytes(b"".join(ranks))
    specials = [{"id": first + k, "text": text} for k, text in enumerate(SPECIALS)]
    (out / "specials.json").write_text(json.dumps(specials))


def write_container(config, out, trellis):
    out.mkdir(parents=True)
    with open(out / "trunk.bin", "wb") as file:
        trunk = write_trunk(config, file)
    banks = {}
    with open(out / "codebooks.bin", "wb") as books:
        for layer in range(config.get("first_k_dense_replace", 0), config["num_hidden_layers"]):
            base, name = 9 * len(banks), f"experts-L{layer}.bin"
            for book in range(9):
                entries = rng.normal(0, STAGE_RMS[book % 3], (256, 8))
                books.write(struct.pack("<4sHBBI4x", b"WCBK", base + book, 4, 8, 256))
                books.write((entries - entries.mean(0)).astype(np.float16))
            with open(out / name, "wb") as file:
                size = write_bank(config, layer, base, trellis, file)
            banks[layer] = {
                "file": name,
                "experts": config["num_experts"],
                "bytes": size,
                "codebook_base": base,
            }
    write_tokenizer(config, out)
    quant = {
        "fmt": "VQ3R",
        "stages": 3,
        "vec_dim": 8,
        "entries": 256,
        "index_block": 64,
        "bits_per_weight": 3,
    }
    quant = {"trellis_bits": 3} if trellis else quant
    manifest = {
        "format_version": 100 if trellis else 0,
        "arch": config["model_type"],
        "tensor_prefix": "",
        "config": config,
        "expert_quant": quant,
        "layers": banks,
        "trunk": trunk,
    }
    (out / "manifest.json").write_text(json.dumps(manifest, indent=1))
