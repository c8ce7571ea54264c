"""Reads trellis-coded banks, from docs/formats.md and not from the engine's code."""

import zlib
from functools import reduce

import numpy as np

from .tensors import Array

UPPER_LEVELS = {
    2: [13, 41, 73, 127],
    3: [5, 15, 27, 38, 52, 68, 91, 127],
    4: [2, 7, 11, 16, 21, 26, 31, 36, 42, 48, 55, 63, 73, 86, 102, 127],
}
SIGN_WORDS = np.array([0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344])
SIGNS = 1 - 2 * (SIGN_WORDS[:, None] >> np.arange(32) & 1).ravel()
HADAMARD = reduce(np.kron, [np.array([[1.0, 1.0], [1.0, -1.0]])] * 7)


def decode_matrix(values: bytes, scales: bytes, bits: int, rows: int, columns: int) -> Array:
    tiles = -(-columns // 128)
    words = np.frombuffer(values, "<u4").reshape(-1, tiles, bits, 4, 64).astype(np.int64)
    planes = words.transpose(2, 0, 4, 1, 3).reshape(bits, -1, tiles, 4)[:, :rows]
    j, k = np.divmod(np.arange(128), 4)

    def bit(plane: Array | int, position: Array) -> Array:
        chosen = planes[np.broadcast_to(plane, 128), :, :, k]
        return (chosen.transpose(1, 2, 0) >> position & 1).reshape(rows, -1)

    path = np.pad(bit(0, j), ((0, 0), (3, 0)))
    subset = 2 * (path[:, 3:] ^ path[:, 2:-1] ^ path[:, :-3]) + path[:, 1:-2]
    rest = bit(1, j) if bits == 2 else bit(1 + j % 2, j & ~1) + 2 * bit(1 + j % 2, j | 1)
    if bits == 4:
        rest += 4 * bit(3, j)
    upper = np.array(UPPER_LEVELS[bits])
    levels = np.concatenate([-upper[::-1], upper])[4 * rest + subset].reshape(rows, tiles, 128)
    in_order = levels[:, :, np.argsort(32 * k + 8 * (j % 4) + j // 4)]
    weights = (in_order @ HADAMARD * SIGNS).reshape(rows, -1)[:, :columns]
    return weights * np.frombuffer(scales, "<f2").astype(float)[:, None] / 512


def decode_record(record: bytes, bits: int, width: int, inner_width: int) -> list[Array]:
    """The gate, up and down matrices."""
    *offsets, checksum = np.frombuffer(record[20:40], "<u4").tolist()
    assert (record[:4], record[8], offsets[0]) == (b"WEXP", 100 + bits, 64)
    matrices, end = [], offsets[3]
    for i, (rows, columns) in enumerate([(inner_width, width)] * 2 + [(width, inner_width)]):
        scales, end = record[end : end + 2 * rows], end + 2 * rows
        values = record[offsets[i] : offsets[i + 1]]
        matrices.append(decode_matrix(values, scales, bits, rows, columns))
    assert zlib.crc32(record[48:end]) == checksum
    return matrices
