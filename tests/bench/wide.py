"""Times what the headline benchmarks leave out: batches, long contexts, constraints, real weights.

    python -m bench.wide KL12 SMOLLM2 GRANITE

The first is the random `kl12` container of `make bench`; the others are checkpoint folders.
"""

import argparse
import json
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from support.sql import ROOT, Database

from . import work

PROSE = (ROOT / "docs/architecture.md").read_text() + (ROOT / "docs/memory.md").read_text()
RECORD = (
    "Maria Gonzalez of Northwind Trading, 14 Harbour Street, Wellington, ordered {} oak chairs."
)
FIELDS = {
    name: {"type": "string", "maxLength": 40} for name in ["person", "company", "address", "goods"]
}
SCHEMA = {"type": "object", "properties": FIELDS, "required": list(FIELDS)}


def report(name: str, rate: float, unit: str) -> None:
    print(f"  {name:40}{rate:9.1f} {unit}/s", flush=True)


def show(name: str, units: float, unit: str, action: Callable[[], object]) -> None:
    start = time.perf_counter()
    action()
    report(name, units / (time.perf_counter() - start), unit)


def fill(db: Database, bodies: list[str]) -> None:
    db.execute("DROP TABLE IF EXISTS items; CREATE TABLE items(body)")
    db.executemany("INSERT INTO items VALUES (?)", [[body] for body in bodies])


def show_map(
    db: Database, name: str, bodies: list[str], unit: str, each: int, **options: object
) -> None:
    fill(db, bodies)
    query = "SELECT count(text) FROM waste_map('SELECT rowid, body FROM items', ?)"
    show(name, len(bodies) * each, unit, lambda: db.one(query, options))


def show_context(db: Database, length: int) -> None:
    """One streamed reply: the time to its first piece is the prefill, and the rest is decode."""
    prompt = "".join(work.text(100) for _ in range(length // 100))
    options = json.dumps({"raw": True, "temperature": 1, "max_tokens": 65})
    start = time.perf_counter()
    pieces = db.execute("SELECT 1 FROM waste_stream(?, ?)", (prompt, options))
    times = [time.perf_counter() for _ in pieces]
    report(f"prefill of {length} tokens", length / (times[0] - start), "tok")
    report(f"decode after {length} tokens", 64 / (times[-1] - times[0]), "tok")


def random_weights(model: Path, contexts: list[int]) -> None:
    with closing(Database()) as db:
        db.attach(model, budget="14G")
        for _ in range(2):
            work.prefill(db)
        for batch in [2, 4, 16]:
            prompts = [work.text(work.DECODE_PROMPT) for _ in range(batch)]
            show_map(
                db,
                f"decode, batch of {batch}",
                prompts,
                "tok",
                32,
                raw=True,
                temperature=1,
                max_tokens=32,
            )
        shared = work.text(work.SHARED_TOKENS)
        fill(db, [shared + work.text(work.ROW_TOKENS) for _ in range(16)])
        plain = "SELECT count(waste_generate(body, ?)) FROM items"
        show(
            "rows by plain waste_generate",
            16,
            "rows",
            lambda: db.one(plain, {"raw": True, "max_tokens": work.ROW_OUTPUT}),
        )
        rows = [work.text(work.ROW_TOKENS) for _ in range(64)]
        show_map(
            db,
            "rows with three labels",
            rows,
            "rows",
            1,
            system=shared,
            labels=["abc", "def", "ghi"],
        )
        show_map(
            db,
            "rows of 1,000 tokens",
            [work.text(1000) for _ in range(3)],
            "tok",
            1000,
            raw=True,
            max_tokens=8,
        )
        for length in contexts:
            show_context(db, length)
    with closing(Database()) as db:
        db.attach(model, context=1024, budget="500M")
        db.generate(work.text(4), raw=True, max_tokens=1)
        show(
            "decode in 500M, the trunk streamed",
            16,
            "tok",
            lambda: db.generate(work.text(4), raw=True, temperature=1, max_tokens=16),
        )


def real_weights(model: Path) -> None:
    with closing(Database()) as db:
        db.attach(model, budget="8G")
        ids = db.tokenize(PROSE)
        db.logits(ids[512:1024])
        show("prefill of 512 tokens", 512, "tok", lambda: db.logits(ids[:512]))
        before, start = db.stats()["output_tokens"], time.perf_counter()
        db.generate("Once upon a time", raw=True, temperature=0.8, max_tokens=128)
        made = db.stats()["output_tokens"] - before
        report("decode", made / (time.perf_counter() - start), "tok")
        records = [RECORD.format(n) for n in range(2, 34)]
        show_map(db, "JSON extraction", records, "rows", 1, schema=SCHEMA)
        show_map(
            db,
            "JSON extraction, one row at a time",
            [RECORD.format(n) for n in range(40, 44)],
            "rows",
            1,
            schema=SCHEMA,
            batch=1,
        )
        text = PROSE * (10**7 // len(PROSE))
        show(
            "tokenizing 10 MB",
            len(text) / 1e6,
            "MB",
            lambda: db.one("SELECT length(waste_tokenize(?))", text),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--contexts", type=int, nargs="*", default=[8000, 32000])
    arguments = parser.parse_args()
    for model in arguments.models:
        print(model)
        if model.suffix == ".waste":
            random_weights(model, arguments.contexts)
        else:
            real_weights(model)


if __name__ == "__main__":
    main()
