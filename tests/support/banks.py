"""A container's codebooks and expert records."""

import math
import struct
import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .slots import Random
from .tensors import Array, Config
from .trunk import pack_bits

VECTOR = 8
BLOCK = 64
PAGE = 4096
HEADER = struct.Struct("<4sHHBxH4xIIIIII8x")


class Quantizer(NamedTuple):
    stages: int
    entries: int
    index_bits: int


QUANTIZERS = {
    "VQ3R": Quantizer(3, 256, 8),
    "VQ2R": Quantizer(2, 256, 8),
    "VQ4P": Quantizer(4, 64, 6),
}


@dataclass(frozen=True)
class Bank:
    """One layer's experts. Their indices are drawn at random rather than fitted to weights."""

    form: str
    layer: int
    codebook_base: int
    experts: int
    width: int
    inner: int

    @property
    def shapes(self) -> list[tuple[int, int]]:
        return [(self.inner, self.width), (self.inner, self.width), (self.width, self.inner)]

    @property
    def offsets(self) -> list[int]:
        """Of the gate, up and down indices, the scales, and the end."""
        stages, _, bits = QUANTIZERS[self.form]
        offsets = [HEADER.size]
        for rows, columns in self.shapes:
            vectors = math.ceil(rows / BLOCK) * BLOCK * columns // VECTOR
            offsets.append(offsets[-1] + vectors * stages * bits // 8)
        return [*offsets, offsets[-1] + 2 * (2 * self.inner + self.width)]

    @property
    def stride(self) -> int:
        return math.ceil(self.offsets[-1] / PAGE) * PAGE

    @property
    def entry(self) -> Config:
        return {
            "file": f"experts-L{self.layer}.bin",
            "experts": self.experts,
            "bytes": self.experts * self.stride,
            "codebook_base": self.codebook_base,
        }

    def header(self, expert: int, checksum: int) -> bytes:
        code = 8 if self.form == "VQ4P" else 4
        identity = b"WEXP", self.layer, expert, code, self.codebook_base
        return HEADER.pack(*identity, self.stride // PAGE, *self.offsets[:4], checksum)

    def random_codebooks(self, random: Random) -> Array:
        """[matrix][stage][entry][VECTOR], each stage finer than the one before, as when fitted."""
        stages, entries, _ = QUANTIZERS[self.form]
        deviations = 0.3 * 0.55 ** np.arange(stages)[:, None, None]
        return random.normal(0, deviations, (3, stages, entries, VECTOR)).astype("<f2")

    def codebook_records(self, codebooks: Array) -> bytes:
        books = codebooks.reshape(-1, *codebooks.shape[2:])
        return b"".join(
            struct.pack("<4sHBBI4x", b"WCBK", number, 4, VECTOR, len(book)) + book.tobytes()
            for number, book in enumerate(books, self.codebook_base)
        )

    def random_record(self, expert: int, books: Array, random: Random) -> tuple[bytes, list[Array]]:
        """The record, and its gate, up and down matrices decoded."""
        stages, entries, bits = QUANTIZERS[self.form]
        body, tail, matrices = b"", b"", []
        for book, (rows, columns) in zip(books.astype("f4"), self.shapes, strict=True):
            indices = random.randint(0, entries, (rows, columns // VECTOR, stages), "u1")
            scales = (random.uniform(2, 4, (rows, 1)) / math.sqrt(columns)).astype("<f2")
            scales[0] = 3e-5  # subnormal, as 1% of K3's are
            vectors = book[np.arange(stages), indices].sum(axis=2)
            matrices.append(vectors.reshape(rows, columns) * scales)
            padded = np.pad(pack_bits(indices, bits), ((0, -rows % BLOCK), (0, 0), (0, 0)))
            body += padded.reshape(-1, BLOCK, *padded.shape[1:]).swapaxes(1, 2).tobytes()
            tail += scales.tobytes()
        record = self.header(expert, zlib.crc32(body + tail)) + body + tail
        return record.ljust(self.stride, b"\0"), matrices
