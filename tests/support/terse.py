"""A tiny model that ends its replies by itself, which random weights hardly ever do."""

from pathlib import Path

from .checkpoint import random_tensors, write_checkpoint
from .models import CHECKPOINTS
from .tensors import Tensor
from .vocabulary import END_OF_TURN

# In order of preference: whatever ends the reply, or else the JSON value that it is in.
CLOSERS = [END_OF_TURN, *b'"}],']


def write_terse_model(folder: Path) -> Path:
    """A K3 whose every embedding is large in one place, which the head reads as a wish to stop."""
    recipe = CHECKPOINTS["k3"]
    recipe.write(folder)
    tensors = random_tensors(recipe.config)
    for name, tensor in tensors.items():
        values = tensor.values().copy()
        if name.endswith("embed_tokens.weight"):
            values[:, 0] = 1000
        elif name.endswith("lm_head.weight"):
            values[:, 0] = 0
            values[CLOSERS, 0] = range(len(CLOSERS), 0, -1)
        elif name.endswith("model.norm.weight"):
            values[:] = 1
        else:
            continue
        tensors[name] = Tensor.rounded(tensor.dtype, values)
    write_checkpoint(folder, recipe.config, tensors, recipe.shards)
    return folder
