"""The text code as tests/unit/text_probe.c shows it."""

import json
import subprocess
from pathlib import Path
from typing import Any

from .sql import BUILD

STATUSES = ["ok", "invalid", "bad input", "unsupported", "damaged", "io", "no memory"]


class ProbeError(Exception):
    """Reads as the engine's status, a colon and its message."""


class Probe:
    """A model folder's tokenizer and chat format. Use it in a `with` statement."""

    def __init__(self, folder: Path, vocabulary_size: int = 1 << 18) -> None:
        command = [str(BUILD / "tests/unit/text_probe"), str(folder), str(vocabulary_size)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def __enter__(self) -> "Probe":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()
        assert self.process.returncode == 0

    def ask(self, verb: str, **request: Any) -> Any:
        assert self.process.stdin
        assert self.process.stdout
        self.process.stdin.write(json.dumps({"verb": verb, **request}).encode() + b"\n")
        self.process.stdin.flush()
        answer = json.loads(self.process.stdout.readline())
        if "error" in answer:
            raise ProbeError(f"{STATUSES[answer['status']]}: {answer['error']}")
        return answer["value"]

    def encode(self, text: str, markup: bool = False) -> Any:
        return self.ask("encode", text=text, markup=markup)

    def render(self, messages: Any, **request: Any) -> Any:
        return self.ask("render", messages=messages, **request)
