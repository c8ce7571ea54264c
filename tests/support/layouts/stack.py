"""What every family has around its mixers and feed-forwards."""

from collections.abc import Callable, Iterable

from ..slots import Slot, Slots, matrix, norm, under
from ..tensors import Config


def stack(config: Config, layer: Callable[[int], Iterable[Slot]], root: str = "model.") -> Slots:
    width, vocabulary = config["hidden_size"], config["vocab_size"]
    yield matrix(f"{root}embed_tokens", vocabulary, width)
    for index in range(config["num_hidden_layers"]):
        prefix = f"{root}layers.{index}."
        yield norm(f"{prefix}input_layernorm", width)
        yield norm(f"{prefix}post_attention_layernorm", width)
        yield from under(prefix, layer(index))
    yield norm(f"{root}norm", width)
    if not config.get("tie_word_embeddings"):
        yield matrix("lm_head", vocabulary, width, gain=2)
