"""Times each benchmark through SQL, beside the machine's limits and whichever peers are present.

WARP names warp's `waste`; LLAMA_BENCH and IK_LLAMA_BENCH name a `llama-bench` built for this CPU.
"""

import argparse
import json
import math
import re
import resource
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.sql import BUILD, ROOT, Database

from . import work
from .chart import write_chart
from .peers import PEERS

SHELF = ROOT / "build/models/bench"
MODELS = {
    "kl": ["kimi-linear"],
    "kl12": ["kimi-linear", "--layers", "12"],
    "k3s": ["k3", "--layers", "4", "--experts", "128"],
    "q16": ["qwen3-moe", "--layers", "16", "--trellis"],
}
PHASES = ["read_wait", "expert", "trunk", "mixer", "head", "sampling"]


@dataclass(frozen=True)
class Line:
    kind: str
    model: str
    budget: str
    peer: str = ""
    must: float = 0
    aim: float = 0

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.model}-{self.budget}"


LINES = [
    Line("rows", "kl", "4G", "warp", 15, 30),
    Line("prefill", "kl", "4G", "warp", 20, 40),
    Line("decode", "kl", "4G", "warp", 2.5, 3.3),
    Line("decode", "kl", "1.5G"),
    Line("prefill", "k3s", "5G", "warp", 25, 50),
    Line("decode", "k3s", "5G", "warp", 2, 3),
    Line("rows", "kl12", "14G", "llama.cpp", 2.5, 4),
    Line("prefill", "kl12", "14G", "llama.cpp", 3, 4.5),
    Line("decode", "kl12", "14G", "llama.cpp", 1.25, 2),
    Line("prefill", "q16", "14G", "ik_llama.cpp", 1.5, 2),
    Line("decode", "q16", "14G", "ik_llama.cpp", 1.1, 2),
]


def model_path(folder: Path, name: str, suffix: str) -> Path:
    """Writes the model if it is not there yet."""
    path, partial = folder / f"{name}{suffix}", folder / f"partial-{name}{suffix}"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(partial, ignore_errors=True)
        synth = [sys.executable, "-m", "bench.synth", MODELS[name][0], partial, *MODELS[name][1:]]
        subprocess.run(synth, check=True)
        partial.rename(path)
    return path


def measure_limits(model: Path) -> dict[str, Any]:
    command = [BUILD / "tests/bench/limits", *sorted(model.glob("experts-*.bin"))]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def least_work(model: Path, line: Line, run: work.Run) -> dict[str, float]:
    """What the run asks of each limit. What follows the last layer's attention can be left out for
    a token that has no output."""
    manifest = json.loads((model / "manifest.json").read_text())
    config, last = manifest["config"], f"layers.{manifest['config']['num_hidden_layers'] - 1}."
    matrices = [t for t in manifest["trunk"] if t["fmt"] and "embed_tokens" not in t["name"]]
    banks = list(manifest["layers"].values())
    chosen = config.get("num_experts_per_token") or config["num_experts_per_tok"]
    width = config.get("routed_expert_hidden_size") or config["hidden_size"]
    experts = chosen * 3 * width * config["moe_intermediate_size"]
    every = experts * len(banks) + sum(math.prod(t["shape"]) for t in matrices)
    optional = experts + sum(
        math.prod(t["shape"])
        for t in matrices
        if re.search(rf"lm_head|{last}(?!self_attn)|{last}self_attn.o_proj", t["name"])
    )
    outputs = run.stats["output_tokens"]
    inputs = run.stats["prompt_tokens"] - run.stats["cached_tokens"]
    # Screening reads half of the head.
    token_bytes = sum(t["bytes"] / (2 if "lm_head" in t["name"] else 1) for t in matrices)
    token_bytes += sum(chosen * bank["bytes"] / bank["experts"] for bank in banks)
    return {
        "disk": run.stats["bytes_read"],
        "memory": outputs * token_bytes if line.kind == "decode" else 0,
        "arithmetic": outputs * every + inputs * (every - optional),
    }


@dataclass
class Measurement:
    runs: list[work.Run]  # slowest first
    first_token: float  # seconds from the attach
    peak_bytes: int  # beyond what the process had before


def peak_rss() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def measure(model: Path, line: Line, arguments: argparse.Namespace) -> Measurement:
    """Meant for a process of its own. The first run is the untimed one."""
    work.ROWS = arguments.rows
    db, before, start = Database(), peak_rss(), time.perf_counter()
    db.attach(model, **{"budget": line.budget, **arguments.options})
    db.generate(work.text(work.DECODE_PROMPT), raw=True, max_tokens=1)
    first_token = time.perf_counter() - start
    timed = [work.timed(db, work.WORK[line.kind]) for _ in range(1 + arguments.runs)][1:]
    return Measurement(sorted(timed, key=lambda run: run.rate), first_token, peak_rss() - before)


def peer_rate(folder: Path, line: Line) -> float | None:
    peer = PEERS.get(line.peer)
    if not peer or not peer.binary:
        return None
    model = model_path(folder, line.model, peer.suffix)
    return peer.rate(peer.binary, model, line.budget, line.kind)


def details(measured: Measurement, run: work.Run) -> str:
    phases = ", ".join(f"{p} {run.stats[f'{p}_seconds'] / run.seconds:.0%}" for p in PHASES)
    hits, misses = run.stats["expert_hits"], run.stats["expert_misses"]
    read, peak = run.stats["bytes_read"] / 1e9, measured.peak_bytes / 2**30
    return (
        f"    {phases}\n    {hits / (hits + misses):.0%} hits, {read:.1f} GB read, "
        f"peak RSS {peak:.2f}G, first token in {measured.first_token:.2f} s"
    )


def report(arguments: argparse.Namespace, line: Line) -> float | None:
    """Prints one line's figures, and returns its ratio to the peer."""
    model = model_path(arguments.models, line.model, ".waste")
    before = measure_limits(model)
    with ProcessPoolExecutor(1) as process:
        measured = process.submit(measure, model, line, arguments).result()
    # On a shared host they change from one minute to the next.
    limits = {name: max(before[name], after) for name, after in measure_limits(model).items()}
    runs, theirs = measured.runs, peer_rate(arguments.models, line)
    rate, middle = statistics.median(run.rate for run in runs), runs[len(runs) // 2]
    shares = {k: v / limits[k] / middle.seconds for k, v in least_work(model, line, middle).items()}
    binding = max(shares, key=lambda limit: shares[limit])
    unit = "rows/s" if line.kind == "rows" else "tok/s"
    print(
        f"{line.name}: {rate:.2f} {unit} ({runs[0].rate:.2f} to {runs[-1].rate:.2f}), "
        f"{shares[binding]:.0%} of the {binding} limit of {limits[binding] / 1e9:.3g} G/s"
    )
    if theirs:
        targets = f"must {line.must}×, aim {line.aim}×"
        print(f"    {rate / theirs:.2f}× {line.peer}, at {theirs:.3g} {unit} ({targets})")
    elif line.peer:
        print(f"    {line.peer} not measured")
    print(details(measured, middle), flush=True)
    return rate / theirs if theirs else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lines", nargs="*", help=f"of {', '.join(line.name for line in LINES)}")
    parser.add_argument("--models", type=Path, default=SHELF)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--rows", type=int, default=work.ROWS, help="fewer, for slow kernels")
    parser.add_argument("--options", type=json.loads, default={}, help="for waste_attach, as JSON")
    parser.add_argument("--chart", type=Path, help="write the ratios to this SVG file")
    arguments = parser.parse_args()
    lines = [line for line in LINES if not arguments.lines or line.name in arguments.lines]

    limits = measure_limits(model_path(arguments.models, lines[0].model, ".waste"))
    print(
        f"Random weights. {limits['cores']} cores, {limits['kernels']}: disk "
        f"{limits['disk'] / 1e9:.1f} GB/s, memory {limits['memory'] / 1e9:.0f} GB/s, "
        f"arithmetic {limits['arithmetic'] / 1e9:.0f} G/s",
        flush=True,
    )
    ratios = {
        f"{line.kind}, {line.model} in {line.budget}, against {line.peer}": ratio
        for line in lines
        if (ratio := report(arguments, line))
    }
    if arguments.chart:
        write_chart(arguments.chart, ratios)


if __name__ == "__main__":
    main()
