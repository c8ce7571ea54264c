"""The extension as its users load it: through APSW, or in the sqlite3 shell."""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import apsw
import numpy as np

from .tensors import Array

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("WASTE_BUILD", "build")
EXTENSION = BUILD / "waste0"
SHARED = ROOT.parent / "shared"
# The cross checks name another platform's shell here, after its emulator.
SHELL = os.environ.get("WASTE_SHELL", "sqlite3").split()
SANITIZED = "libasan" in os.environ.get("LD_PRELOAD", "")


class Database(apsw.Connection):
    """A connection with the extension loaded. Dicts and lists bind as JSON, and paths as text."""

    def __init__(self, path: str | Path = ":memory:", **settings: Any) -> None:
        super().__init__(str(path), **settings)
        self.enable_load_extension(True)
        self.load_extension(str(EXTENSION))

    def rows(self, sql: str, *arguments: Any) -> list[Any]:
        return self.execute(sql, [bindable(argument) for argument in arguments]).fetchall()

    def one(self, sql: str, *arguments: Any) -> Any:
        [[value]] = self.rows(sql, *arguments)
        return value

    def attach(self, path: Path, **options: Any) -> str:
        return str(self.one("SELECT waste_attach(?, ?)", path, options))

    def generate(self, prompt: str, **options: Any) -> str:
        return str(self.one("SELECT waste_generate(?, ?)", prompt, options))

    def logits(self, ids: Sequence[int] | Array, **options: Any) -> Array:
        blob = self.one("SELECT waste_logits(?, ?)", [int(token) for token in ids], options)
        return np.frombuffer(blob, "<f4")

    def greedy_ids(self, prompt: list[int], count: int) -> list[int]:
        ids = list(prompt)
        for _ in range(count):
            ids.append(int(self.logits(ids).argmax()))
        return ids[len(prompt) :]

    def tokenize(self, text: str, **options: Any) -> list[int]:
        return json.loads(self.one("SELECT waste_tokenize(?, ?)", text, options))

    def detokenize(self, ids: list[int]) -> str:
        return self.one("SELECT waste_detokenize(?)", ids)

    def stats(self) -> dict[str, Any]:
        """The only row of waste_stats."""
        cursor = self.execute("SELECT * FROM waste_stats")
        names = [column[0] for column in cursor.get_description()]
        [row] = cursor
        return dict(zip(names, row, strict=True))


def bindable(value: Any) -> Any:
    if isinstance(value, dict | list):
        return json.dumps(value)
    return str(value) if isinstance(value, Path) else value


def literal(value: Any) -> str:
    """A value as SQL text, for the shell."""
    return apsw.format_sql_value(bindable(value))


def shell(
    script: str, database: str | Path = ":memory:", env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs a script in the system's sqlite3, in a process of its own, up to its first error."""
    return subprocess.run(
        [*SHELL, "-bail", "-init", os.devnull, str(database)],
        input=f".load '{EXTENSION}'\n{script}\n",
        env={**os.environ, **(env or {})},
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
