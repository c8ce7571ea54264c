"""Converts a real checkpoint to each format and prints the quality tables of docs/formats.md.

make all build/tests/bench/divergence
PYTHONPATH=tests python -m bench.quality CHECKPOINT [EXPERTS+TRUNK ...]
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

from support.sql import BUILD, Database

PASSAGE = 512
LICENCES = Path("/usr/share/common-licenses")
RECIPES = [f"{experts}+Q8G" for experts in ("Q8G", "TCQ4", "TCQ3", "VQ3R", "VQ4P", "TCQ2", "VQ2R")]
ERRORS = """
    SELECT layer IS NOT NULL, sum(weights * weight_error * weight_error) / sum(weights)
    FROM waste_verify(?, ?) GROUP BY 1"""


def passages(db: Database) -> list[int]:
    texts = [topics[name] for name in ("execmodel", "objects")]
    texts += [(LICENCES / name).read_text() for name in ("MPL-2.0", "Artistic")]
    return [token for text in texts for token in db.tokenize(" ".join(text.split()))[:PASSAGE]]


def main(source: Path, recipes: list[str], scratch: Path) -> None:
    db = Database()
    db.attach(source)
    np.array(passages(db), "<i4").tofile(scratch / "ids")
    command = [BUILD / "tests/bench/divergence", scratch / "ids"]
    judge = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def quality(path: Path) -> str:
        assert judge.stdin
        assert judge.stdout
        print(path, file=judge.stdin, flush=True)
        divergence, perplexity, agreement = map(float, judge.stdout.readline().split())
        return f"{divergence:.4f} | {perplexity:.2f} | {agreement:.1%}"

    print(
        "| experts | trunk | MB | expert error | trunk error | KL | perplexity | same top | CPU s |"
    )
    print(f"| original | | | | | {quality(source)} | |", flush=True)
    for recipe in recipes:
        experts, trunk = recipe.split("+")
        with tempfile.TemporaryDirectory(dir=scratch) as target:
            started = time.process_time()
            options = {"experts": experts, "trunk": trunk}
            summary = json.loads(db.one("SELECT waste_convert(?, ?, ?)", source, target, options))
            seconds = time.process_time() - started
            errors = {part: mean**0.5 for part, mean in db.rows(ERRORS, target, source)}
            print(
                f"| {summary['experts']} | {trunk} | {summary['bytes'] / 1e6:.0f}",
                f"| {errors.get(1, 0):.1%} | {errors[0]:.1%} | {quality(Path(target))}",
                f"| {seconds:.1f} |",
                flush=True,
            )
    judge.communicate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), sys.argv[2:] or [*RECIPES, "TCQ3+Q4G"], Path(folder))
