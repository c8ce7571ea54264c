"""Format-0 containers, written from the format's description and not by the converter."""

import shutil
from collections.abc import Callable
from pathlib import Path

from .banks import BLOCK, QUANTIZERS, VECTOR, Bank
from .checkpoint import copy_text_files, read_tensors, write_checkpoint
from .slots import seeded
from .tensors import Array, Config, Shape, Tensor, read_json, write_json
from .trunk import FORMAT_CODES, GROUP, encode

ALWAYS_F32 = ("conv1d.weight", "A_log", "_res_proj.weight")
# Receives each tensor as a reader should decode it.
Keep = Callable[[str, Array], None]


def text_config(config: Config) -> Config:
    return config.get("text_config", config)


def tensor_prefix(config: Config) -> str:
    return "language_model." if "text_config" in config else ""


def trunk_format(name: str, shape: Shape, matrices: str) -> str:
    """As the published converter chooses, except that small matrices are quantized too."""
    if matrices == "F32" or len(shape) == 1 or name.endswith(ALWAYS_F32):
        return "F32"
    return "Q8G" if name.endswith(("embed_tokens.weight", "lm_head.weight")) else matrices


def trunk_entry(name: str, shape: Shape, form: str, offset: int, sizes: tuple[int, int]) -> Config:
    """`sizes` are the bytes of the values and of the scales."""
    entry = {"name": name, "fmt": FORMAT_CODES[form], "shape": shape, "off": offset}
    if form != "F32":
        entry |= {"group": GROUP, "scale_off": offset + sizes[0]}
    return entry | {"bytes": sum(sizes)}


def plan_banks(config: Config, form: str) -> list[Bank]:
    text = text_config(config)
    if "num_experts" not in text:
        return []
    width = text.get("routed_expert_hidden_size") or text["hidden_size"]
    size = text["num_experts"], width, text["moe_intermediate_size"]
    layers = range(text["first_k_dense_replace"], text["num_hidden_layers"])
    books = 3 * QUANTIZERS[form].stages
    return [Bank(form, layer, i * books, *size) for i, layer in enumerate(layers)]


def write_manifest(folder: Path, config: Config, trunk: list[Config], banks: list[Bank]) -> None:
    manifest = {
        "format_version": 0,
        "arch": config["architectures"][0],
        "tensor_prefix": tensor_prefix(config),
        "config": text_config(config),
        "layers": {bank.layer: bank.entry for bank in banks},
        "trunk": trunk,
    }
    if "text_config" in config:
        outer = {key: value for key, value in config.items() if key != "text_config"}
        manifest["config"] = text_config(config) | {"_outer": outer}
        placeholder = {"media_placeholder_token_id": config["media_placeholder_token_id"]}
        write_json(folder / "vision.json", config["vision_config"] | placeholder)
    if banks:
        form = banks[0].form
        geometry = {"fmt": form, "vec_dim": VECTOR, "index_block": BLOCK}
        manifest["expert_quant"] = geometry | QUANTIZERS[form]._asdict()
    write_json(folder / "manifest.json", manifest)


def write_vocabulary(source: Path, target: Path) -> None:
    if not (source / "tiktoken.model").exists():
        copy_text_files(source, target)
        return
    shutil.copy(source / "tiktoken.model", target / "tokenizer.model")
    added = read_json(source / "tokenizer_config.json")["added_tokens_decoder"]
    specials = [{"id": int(token), "text": entry["content"]} for token, entry in added.items()]
    write_json(target / "specials.json", specials)


def write_trunk(source: Path, target: Path, matrices: str, keep: Keep) -> list[Config]:
    entries = []
    with (target / "trunk.bin").open("wb") as file:
        file.write(b"\0")  # the format promises no alignment, so give it none
        for name, tensor in sorted(read_tensors(source).items()):
            if ".experts." in name:
                continue
            shape = tensor.stored.shape
            form = trunk_format(name, shape, matrices)
            values, scales, decoded = encode(tensor.values(), form)
            entries.append(trunk_entry(name, shape, form, file.tell(), (len(values), len(scales))))
            file.write(values + scales)
            keep(name, decoded)
    return entries


def write_banks(target: Path, banks: list[Bank], prefix: str, keep: Keep) -> None:
    random = seeded("banks")
    with (target / "codebooks.bin").open("wb") as codebook_file:
        for bank in banks:
            books = bank.random_codebooks(random)
            codebook_file.write(bank.codebook_records(books))
            experts = f"{prefix}model.layers.{bank.layer}.block_sparse_moe.experts"
            with (target / bank.entry["file"]).open("wb") as file:
                for expert in range(bank.experts):
                    record, matrices = bank.random_record(expert, books, random)
                    file.write(record)
                    for part, weights in zip(("w1", "w3", "w2"), matrices, strict=True):
                        keep(f"{experts}.{expert}.{part}.weight", weights)


def write_container(
    source: Path,
    target: Path,
    trunk: str = "Q4G",
    experts: str = "VQ3R",
    dequantized: Path | None = None,
) -> Path:
    """Rounds a Kimi-Linear, K3 or dense checkpoint's trunk, and gives it new random experts.

    `dequantized` names a folder for the very same weights as an F32 checkpoint.
    """
    config = read_json(source / "config.json")
    text_config(config).pop("quantization_config", None)
    decoded: dict[str, Tensor] = {}

    def keep(name: str, weights: Array) -> None:
        if dequantized:
            decoded[name] = Tensor.rounded("F32", weights)

    target.mkdir(parents=True, exist_ok=True)
    banks = plan_banks(config, experts)
    write_banks(target, banks, tensor_prefix(config), keep)
    write_vocabulary(source, target)
    write_manifest(target, config, write_trunk(source, target, trunk, keep), banks)
    if dequantized:
        write_checkpoint(dequantized, config, decoded)
        copy_text_files(source, dequantized)
    return target
