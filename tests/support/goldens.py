"""The logits that the oracles computed for the tiny models; `make oracle` rewrites them."""

from pathlib import Path

import numpy as np

from .slots import seeded
from .tensors import Array, read_safetensors
from .vocabulary import VOCABULARY_SIZE

GOLDENS = Path(__file__).with_name("goldens.safetensors")
PROMPT = seeded("prompt").randint(0, VOCABULARY_SIZE, 150)
# One token; past the sliding window; and past 128 positions, where attention works in blocks.
LENGTHS = (1, 37, 150)


def golden_logits(name: str) -> Array:
    """A row for each of LENGTHS."""
    return read_safetensors(GOLDENS)[name].values()


def relative_error(actual: Array, expected: Array) -> float:
    return float(np.linalg.norm(actual.astype("f8") - expected) / np.linalg.norm(expected))
