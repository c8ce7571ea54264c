"""Other engines doing the same work. Each is a binary that an environment variable names."""

import functools
import json
import os
import re
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import work


def output_of(*command: object) -> str:
    arguments = [str(argument) for argument in command]
    done = subprocess.run(arguments, capture_output=True, check=True, errors="replace")
    return done.stdout + done.stderr


def warp_seconds(binary: Path, model: Path, budget: str, prompt: str, tokens: int) -> float:
    """Of the whole process, since the time that it prints leaves out the prompt."""
    flags = ["--raw", "-n", tokens, "--temp", 1, "--seed", 1, "--budget", budget]
    start = time.perf_counter()
    output = output_of(binary, "run", model, prompt, *flags)
    assert f"[{tokens} tokens" in output, output
    return time.perf_counter() - start


@functools.cache  # a run takes minutes, and the rows figure needs the other two
def warp(binary: Path, model: Path, budget: str, kind: str) -> float:
    """A short run, which loads the model and fills the cache, is taken off a longer one."""
    seconds = functools.partial(warp_seconds, binary, model, budget)
    short = work.text(16)
    if kind == "prefill":
        longer = short + work.text(work.PREFILL_TOKENS)
        return work.PREFILL_TOKENS / (seconds(longer, 1) - seconds(short, 1))
    if kind == "decode":
        return work.DECODE_TOKENS / (seconds(short, 16 + work.DECODE_TOKENS) - seconds(short, 16))
    # It runs one prompt at a time, and is given the shared part for free.
    return 1 / (
        work.ROW_TOKENS / warp(binary, model, budget, "prefill")
        + work.ROW_OUTPUT / warp(binary, model, budget, "decode")
    )


def llama(binary: Path, model: Path, _budget: str, kind: str) -> float:
    common = ["-m", model, "-t", len(os.sched_getaffinity(0))]
    if kind == "rows":
        batch = 32
        sizes = ["-npp", work.ROW_TOKENS, "-ntg", work.ROW_OUTPUT, "-npl", f"{batch},{batch}"]
        flags = [*sizes, "-c", 8192, "--output-format", "jsonl"]
        output = output_of(binary.with_name("llama-batched-bench"), *common, *flags)
        return batch / json.loads(re.findall(r"^\{.*\}$", output, re.MULTILINE)[-1])["t"]
    prompt, made = (work.PREFILL_TOKENS, 0) if kind == "prefill" else (0, work.DECODE_TOKENS)
    output = output_of(binary, *common, "-p", prompt, "-n", made, "-r", 2, "-o", "json")
    return float(re.findall(r'"avg_ts": ([\d.]+)', output)[-1])


def ik_llama(binary: Path, model: Path, _budget: str, kind: str) -> float:
    prompt, made = (work.PREFILL_TOKENS, 0) if kind == "prefill" else (0, work.DECODE_TOKENS)
    flags = ["-t", len(os.sched_getaffinity(0)), "-rtr", 1, "-r", 2, "-o", "json"]
    output = output_of(binary, "-m", model, "-p", prompt, "-n", made, *flags)
    return float(re.findall(r'"avg_ts": ([\d.]+)', output)[-1])


@dataclass(frozen=True)
class Peer:
    variable: str
    suffix: str  # of the model that it reads
    rate: Callable[[Path, Path, str, str], float]

    @property
    def binary(self) -> Path | None:
        return Path(os.environ[self.variable]) if os.environ.get(self.variable) else None


PEERS = {
    "warp": Peer("WARP", ".waste", warp),
    "llama.cpp": Peer("LLAMA_BENCH", ".gguf", llama),
    "ik_llama.cpp": Peer("IK_LLAMA_BENCH", ".gguf", ik_llama),
}
