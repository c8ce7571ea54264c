"""The formats of a container's trunk.bin."""

from typing import NamedTuple

import numpy as np

from .tensors import Array

GROUP = 128
FORMAT_CODES = {"F32": 0, "Q8G": 2, "Q4G": 3, "Q3G": 7}
BITS = {"Q8G": 8, "Q4G": 4, "Q3G": 3}


class Encoded(NamedTuple):
    values: bytes
    scales: bytes
    decoded: Array


def pack_bits(codes: Array, bits: int) -> Array:
    """Packs the last axis of an array of bytes, least significant bit first."""
    spread = np.unpackbits(codes[..., None], axis=-1, count=bits, bitorder="little")
    return np.packbits(spread.reshape(*codes.shape[:-1], -1), axis=-1, bitorder="little")


def encode(weights: Array, form: str) -> Encoded:
    if form == "F32":
        return Encoded(weights.astype("<f4").tobytes(), b"", weights)
    bits, columns = BITS[form], weights.shape[-1]
    rows = np.pad(weights.reshape(-1, columns), ((0, 0), (0, -columns % GROUP)))
    groups = rows.reshape(len(rows), -1, GROUP)
    half = 1 << (bits - 1)
    # Half a step past the largest level, so that the most negative code occurs too.
    scales = (np.abs(groups).max(-1, keepdims=True).clip(1e-4) / (half - 0.5)).astype("<f2")
    levels = np.clip(np.rint(groups / scales), -half, half - 1)
    codes = levels.reshape(rows.shape).astype("i2") + (0 if form == "Q8G" else half)
    packed = pack_bits(codes.astype("u1"), bits)
    if form == "Q3G":
        packed = np.pad(packed, ((0, 0), (0, 1)))
    decoded = (levels * scales).reshape(rows.shape)[:, :columns].reshape(weights.shape)
    return Encoded(packed.tobytes(), scales.tobytes(), decoded)
