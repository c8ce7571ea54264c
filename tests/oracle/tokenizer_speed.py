"""Times our tokenizer and its reference on one core, in CPU seconds, the best of three.

make build/tests/unit/text_probe
PYTHONPATH=tests python -m oracle.tokenizer_speed TEXT_FILE MODEL_FOLDER...
"""

import sys
import time
from pathlib import Path

import tiktoken
from tiktoken.load import load_tiktoken_bpe
from tokenizers import Tokenizer

from oracle.test_tokenizers import KIMI
from support.probe import Probe


def time_ours(folder, text):
    with Probe(folder) as probe:
        return probe.ask("measure", text=text)


def time_reference(folder, text):
    start = time.process_time()
    if (folder / "tokenizer.json").exists():
        reference = Tokenizer.from_file(str(folder / "tokenizer.json"))
        opened = time.process_time()
        # In pieces, and without offsets, which is its fastest.
        for at in range(0, len(text), 10_000):
            reference.encode_batch_fast([text[at : at + 10_000]])
    else:
        ranks = load_tiktoken_bpe(str(folder / "tiktoken.model"))
        reference = tiktoken.Encoding("", pat_str=KIMI, mergeable_ranks=ranks, special_tokens={})
        opened = time.process_time()
        reference.encode_ordinary(text)
    return opened - start, time.process_time() - opened


if __name__ == "__main__":
    sample = Path(sys.argv[1]).read_text()
    for model in map(Path, sys.argv[2:]):
        for measure in (time_ours, time_reference):
            opening, encoding = map(
                min, zip(*(measure(model, sample) for _ in range(3)), strict=True)
            )
            print(f"{model.name} {measure.__name__}: open {opening:.3f}, encode {encoding:.3f}")
