"""Runs each tiny checkpoint through its oracle, and stores the logits."""

import tempfile
from pathlib import Path

from oracle import reference
from support.goldens import GOLDENS, LENGTHS, PROMPT
from support.k3_reference import K3
from support.models import CHECKPOINTS, tiny_model
from support.tensors import Tensor, write_safetensors


def golden(name: str, folder: Path) -> Tensor:
    if name == "k3":
        logits = K3(folder).logits(PROMPT)
    else:
        logits = reference.logits(reference.load(folder), PROMPT.tolist())
    return Tensor.rounded("F32", logits[[length - 1 for length in LENGTHS]])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as shelf:
        goldens = {name: golden(name, tiny_model(Path(shelf), name)) for name in CHECKPOINTS}
    write_safetensors(GOLDENS, goldens)
