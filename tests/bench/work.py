"""The three kinds of work, as SQL, on tokens that no earlier run has used."""

import random
import string
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from support.sql import Database

DECODE_PROMPT, DECODE_TOKENS, PREFILL_TOKENS = 4, 128, 512
ROWS, SHARED_TOKENS, ROW_TOKENS, ROW_OUTPUT = 256, 200, 40, 8
WORDS = [
    f" {a}{b}{c}"
    for a in string.ascii_lowercase
    for b in string.ascii_lowercase
    for c in string.ascii_lowercase
]
rng = random.Random(0)


def text(tokens: int) -> str:
    """In the synthetic models, each of these words is one token."""
    return "".join(rng.sample(WORDS, tokens))


def decode(db: Database) -> int:
    """The short prompt's time counts against us."""
    db.generate(text(DECODE_PROMPT), raw=True, temperature=1, max_tokens=DECODE_TOKENS)
    return DECODE_TOKENS


def prefill(db: Database) -> int:
    db.generate(text(PREFILL_TOKENS), raw=True, max_tokens=1)
    return PREFILL_TOKENS


def rows(db: Database) -> int:
    shared = text(SHARED_TOKENS)
    db.execute("CREATE TEMP TABLE IF NOT EXISTS items(body); DELETE FROM items")
    db.executemany(
        "INSERT INTO items VALUES (?)", [[shared + text(ROW_TOKENS)] for _ in range(ROWS)]
    )
    query = "SELECT count(text) FROM waste_map('SELECT rowid, body FROM items', ?)"
    return int(db.one(query, {"raw": True, "max_tokens": ROW_OUTPUT}))


WORK: dict[str, Callable[[Database], int]] = {"rows": rows, "prefill": prefill, "decode": decode}


@dataclass
class Run:
    seconds: float
    rate: float
    stats: dict[str, float]  # how much each figure of waste_stats grew


def stats_of(db: Database) -> dict[str, Any]:
    cursor = db.execute("SELECT * FROM waste_stats")
    for row in cursor:
        names = [name for name, _ in cursor.get_description()]
        return {k: v for k, v in zip(names, row, strict=True) if not isinstance(v, str)}
    return {}


def timed(db: Database, work: Callable[[Database], int]) -> Run:
    before, start = stats_of(db), time.perf_counter()
    units = work(db)
    seconds = time.perf_counter() - start
    grown = {name: value - before.get(name, 0) for name, value in stats_of(db).items()}
    return Run(seconds, units / seconds, grown)
