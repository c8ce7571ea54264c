"""Stored number formats and the safetensors file, in NumPy alone."""

import json
import math
import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]
Config = dict[str, Any]

STORAGE = {"F32": "<f4", "F16": "<f2", "BF16": "<u2", "F8_E4M3": "u1", "U8": "u1", "I32": "<i4"}
MXFP4_VALUES = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6], "f4")


@dataclass(frozen=True)
class Tensor:
    dtype: str
    stored: Array

    @classmethod
    def rounded(cls, dtype: str, values: Array) -> "Tensor":
        if dtype == "BF16":
            bits = values.astype("<f4").view("<u4")
            values = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16
        return cls(dtype, values.astype(STORAGE[dtype]))

    def values(self) -> Array:
        if self.dtype == "BF16":
            return (self.stored.astype("<u4") << 16).view("<f4")
        return self.stored.astype("f4")


def decode_mxfp4(packed: Array, exponents: Array) -> Array:
    codes = np.stack([packed & 15, packed >> 4], axis=-1).reshape(*exponents.shape, 32)
    values = np.ldexp(MXFP4_VALUES[codes], exponents[..., None].astype("i4") - 127)
    return values.reshape(*exponents.shape[:-1], -1)


def stored_bytes(dtype: str, shape: Shape) -> int:
    return math.prod(shape) * np.dtype(STORAGE[dtype]).itemsize


def safetensors_header(entries: Iterable[tuple[str, str, Shape]]) -> tuple[bytes, int]:
    """The header for (name, dtype, shape) entries, and the size of the data that follows it."""
    header: Config = {"__metadata__": {"format": "pt"}}
    end = 0
    for name, dtype, shape in entries:
        start, end = end, end + stored_bytes(dtype, shape)
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return struct.pack("<Q", len(text)) + text, end


def write_safetensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    header, _ = safetensors_header((name, t.dtype, t.stored.shape) for name, t in tensors.items())
    with path.open("wb") as file:
        file.write(header)
        file.writelines(tensor.stored.tobytes() for tensor in tensors.values())


def read_safetensors(path: Path) -> dict[str, Tensor]:
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    header.pop("__metadata__", None)
    tensors = {}
    for name, entry in header.items():
        dtype, shape, offset = entry["dtype"], entry["shape"], start + entry["data_offsets"][0]
        stored = np.frombuffer(data, STORAGE[dtype], math.prod(shape), offset)
        tensors[name] = Tensor(dtype, stored.reshape(shape))
    return tensors


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False), encoding="utf-8")
