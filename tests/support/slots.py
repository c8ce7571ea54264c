"""A tensor's place in a checkpoint, and the random values that suit it."""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .tensors import Array, Shape, Tensor

# Unlike Generator, RandomState promises the same stream in every NumPy release.
Random = np.random.RandomState
Draw = Callable[[Random, Shape], Array]


def seeded(name: str, seed: int = 0) -> Random:
    """A stream per name, so that adding a tensor leaves the others as they were."""
    return Random([seed, zlib.crc32(name.encode())])


class Slot(NamedTuple):
    name: str
    dtype: str
    shape: Shape
    draw: Draw

    def fill(self, seed: int) -> Tensor:
        return Tensor.rounded(self.dtype, self.draw(seeded(self.name, seed), self.shape))


Slots = Iterator[Slot]


def under(prefix: str, slots: Iterable[Slot]) -> Slots:
    return (Slot(prefix + slot.name, *slot[1:]) for slot in slots)


def numbered(name: str, count: int, slots: Iterable[Slot]) -> Slots:
    slots = list(slots)
    for index in range(count):
        yield from under(f"{name}.{index}.", slots)


def normal(deviation: float) -> Draw:
    return lambda random, shape: random.normal(0, deviation, shape)


def uniform(low: float, high: float) -> Draw:
    return lambda random, shape: random.uniform(low, high, shape)


def integers(low: int, high: int) -> Draw:
    return lambda random, shape: random.randint(low, high, shape, "u1")


def log_rates(random: Random, shape: Shape) -> Array:
    return np.log(random.uniform(1, 16, shape))


def step_biases(random: Random, shape: Shape) -> Array:
    return np.log(np.expm1(10 ** random.uniform(-3, -1, shape)))


def matrix(name: str, *shape: int, gain: float = 1, dtype: str = "BF16") -> Slot:
    """Keeps its input's size, times `gain`. A small gain makes the next norm's epsilon matter."""
    return Slot(f"{name}.weight", dtype, shape, normal(gain / math.sqrt(shape[-1])))


def norm(name: str, width: int, dtype: str = "BF16") -> Slot:
    return Slot(f"{name}.weight", dtype, (width,), uniform(0.5, 1.5))


def bias(name: str, *shape: int, dtype: str = "BF16") -> Slot:
    return Slot(name, dtype, shape, normal(0.1))


def glu(width: int, inner: int, names: str = "gate_proj up_proj down_proj") -> Slots:
    gate, up, down = names.split()
    yield matrix(gate, inner, width)
    yield matrix(up, inner, width)
    yield matrix(down, width, inner)
