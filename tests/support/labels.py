"""The probability of each label, straight from its definition."""

from collections.abc import Callable
from functools import cache

import numpy as np

from .tensors import Array


def label_probabilities(
    logits_after: Callable[[list[int]], Array], labels: list[list[int]], end_ids: list[int]
) -> list[float]:
    """`logits_after` gives the logits that follow the prompt and then these tokens."""

    @cache
    def shares(path: tuple[int, ...]) -> dict[int, float]:
        below = [label[len(path) :] for label in labels if tuple(label[: len(path)]) == path]
        ids = sorted({token for rest in below for token in rest[:1] or end_ids})
        logits = logits_after(list(path))[ids].astype(float)
        weights = np.exp(logits - logits.max())
        return dict(zip(ids, weights / weights.sum(), strict=True))

    def probability(label: list[int]) -> float:
        steps = [shares(tuple(label[:depth]))[token] for depth, token in enumerate(label)]
        return float(np.prod(steps) * sum(shares(tuple(label))[end] for end in end_ids))

    return [probability(label) for label in labels]
