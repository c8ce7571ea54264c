"""A tiny model that thinks and then calls a tool, whatever it is asked."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np

from . import configs
from .chats import FORMATS, write_format
from .checkpoint import random_tensors, write_checkpoint
from .tensors import Tensor, write_json
from .vocabulary import FIRST_CONTROL, TOKENS, printable

THOUGHT = "I should look."
CALL = {"name": "weather", "arguments": {"city": "Rome"}}
# The prompt ends with the first of these, or with "\n\n" when thinking is off.
SCRIPT = ["\n", "<think>", THOUGHT, "</think>", "\n\n", "<tool_call>", json.dumps(CALL)]


def write_scripted_model(folder: Path, repeats: bool = False) -> Path:
    """Its layers add nothing, so each token alone decides the next. It may call without end."""
    script = [*SCRIPT, "</tool_call>", *(["~", "<tool_call>"] if repeats else ["<|im_end|>"])]
    words = [*FORMATS["qwen3"][0], THOUGHT, json.dumps(CALL)]
    ids = {word: token for token, word in enumerate(words, FIRST_CONTROL)}
    tokenizer = json.loads((write_format(folder, "qwen3") / "tokenizer.json").read_text())
    tokenizer["model"]["vocab"] |= {printable(word.encode()): ids[word] for word in words[-2:]}
    write_json(folder / "tokenizer.json", tokenizer)
    ids |= {word: TOKENS.index(word.encode()) for word in ["\n", "\n\n", "~"]}

    config = configs.LLAMA | {"tie_word_embeddings": False, "max_position_embeddings": 1 << 20}
    values = {name: np.zeros_like(t.values()) for name, t in random_tensors(config).items()}
    values["model.norm.weight"][:] = 1
    for place, (word, following) in enumerate(pairwise(script)):
        values["model.embed_tokens.weight"][ids[word], place] = 1
        values["lm_head.weight"][ids[following], place] = 10
    write_checkpoint(
        folder, config, {name: Tensor.rounded("BF16", v) for name, v in values.items()}
    )
    return folder
