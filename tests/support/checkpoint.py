"""Hugging Face safetensors folders."""

import hashlib
import shutil
from collections.abc import Mapping
from pathlib import Path

from .layouts import layout
from .tensors import Config, Tensor, read_safetensors, write_json, write_safetensors


def random_tensors(config: Config, seed: int = 0, dtype: str = "BF16") -> dict[str, Tensor]:
    """`dtype` replaces BF16 wherever the published model has it."""
    slots = (s._replace(dtype=dtype) if s.dtype == "BF16" else s for s in layout(config))
    return {slot.name: slot.fill(seed) for slot in slots}


def shard_name(index: int, count: int) -> str:
    return f"model-{index + 1:05}-of-{count:05}.safetensors"


def write_index(folder: Path, weight_map: Mapping[str, str], total_size: int) -> None:
    index = {"metadata": {"total_size": total_size}, "weight_map": weight_map}
    write_json(folder / "model.safetensors.index.json", index)


def write_checkpoint(
    folder: Path, config: Config, tensors: Mapping[str, Tensor], shards: int = 1
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / "config.json", config)
    # As the safetensors library orders them: widest type first, so that each is aligned.
    names = sorted(tensors, key=lambda name: (-tensors[name].stored.itemsize, name))
    if shards == 1:
        write_safetensors(folder / "model.safetensors", {name: tensors[name] for name in names})
        return
    # Shards are cut by count, so some expert is likely to lie in two of them.
    files = {name: shard_name(i * shards // len(names), shards) for i, name in enumerate(tensors)}
    for file in set(files.values()):
        write_safetensors(folder / file, {n: tensors[n] for n in names if files[n] == file})
    write_index(folder, files, sum(tensor.stored.nbytes for tensor in tensors.values()))


def read_tensors(folder: Path) -> dict[str, Tensor]:
    shards = sorted(folder.glob("model*.safetensors"))
    return {name: tensor for shard in shards for name, tensor in read_safetensors(shard).items()}


def copy_text_files(source: Path, target: Path) -> None:
    """Copies what describes a model's text and images, as opposed to its weights."""
    for pattern in ("tiktoken.model", "tokenizer*", "*_config.json", "chat_template.*"):
        for file in source.glob(pattern):
            shutil.copy(file, target)


def as_hub_cache(source: Path, cache: Path) -> Path:
    """Lays a folder out as huggingface_hub does, and gives the snapshot of symbolic links."""
    snapshot = cache / "snapshots" / ("0" * 40)
    snapshot.mkdir(parents=True)
    (cache / "blobs").mkdir()
    for file in source.iterdir():
        blob = Path("blobs", hashlib.sha256(file.read_bytes()).hexdigest())
        shutil.copy(file, cache / blob)
        (snapshot / file.name).symlink_to("../.." / blob)
    return snapshot
