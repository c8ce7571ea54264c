"""Times resuming and saving a session: `python -m bench.sessions MODEL FOLDER`, from tests/.

The database goes in FOLDER, which should be on the disk to be measured.
"""

import os
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from support.sql import Database

TOKENS = 2000
BUDGET = "4G"
SETTINGS = [("DELETE", "OFF"), ("DELETE", "ON"), ("WAL", "OFF")]


def open_cold(path: Path) -> Database:
    """The weights are loaded, but no state is in memory and the file is not in the page cache."""
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    db = Database(path)
    db.logits([1])
    return db


def timed_turn(db: Database, message: str, store_state: bool = True) -> tuple[float, float, int]:
    """Seconds in all and outside the model, and the tokens that were computed."""
    before, start = db.stats(), time.perf_counter()
    db.one("SELECT waste_chat('a', ?, ?)", message, {"max_tokens": 1, "store_state": store_state})
    seconds, after = time.perf_counter() - start, db.stats()
    busy, prompt, cached = (
        after[key] - before[key] for key in ["busy_seconds", "prompt_tokens", "cached_tokens"]
    )
    return seconds, seconds - busy, prompt - cached


def long_text(db: Database) -> str:
    chance = random.Random(1)
    text = " ".join("".join(chance.choices("etaoinshrdlu", k=5)) for _ in range(TOKENS))
    return db.detokenize(db.tokenize(text)[:TOKENS])


def report(name: str, timing: tuple[float, float, int]) -> None:
    seconds, outside, computed = timing
    print(
        f"{name}: {seconds:.2f} s, of which {outside:.2f} s outside the model;",
        f"{computed} tokens computed; load {os.getloadavg()[0]:.1f}",
        flush=True,
    )


def main(model: Path, path: Path) -> None:
    db = Database(path)
    db.attach(model, budget=BUDGET)
    db.logits([1])
    report("computing", timed_turn(db, long_text(db)))
    print(db.rows("SELECT tokens || ' tokens', state_bytes || ' bytes' FROM waste_sessions")[0])
    db.close()
    db = open_cold(path)
    report("resuming", timed_turn(db, "Go on.", store_state=False))
    for journal, secure in SETTINGS:
        db.rows(f"PRAGMA journal_mode = {journal}; PRAGMA secure_delete = {secure}")
        saves = [timed_turn(db, "Go on.")[1] for _ in range(5)]
        print(
            f"saving, journal_mode {journal}, secure_delete {secure}:",
            f"median {statistics.median(saves):.2f} s, most {max(saves):.2f} s",
            flush=True,
        )
    db.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[2]) as folder:
        main(Path(sys.argv[1]), Path(folder) / "sessions.db")
