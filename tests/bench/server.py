"""Compares the rate of concurrent clients of `waste serve` with that of waste_map at that batch.

The two run one after the other, so the model is in memory only once.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from support.command import serving
from support.sql import Database

from . import work

Answer = Callable[[list[str]], int]  # gives how many tokens the replies had


def through_map(db: Database, options: dict[str, int], prompts: list[str]) -> int:
    db.execute("CREATE TEMP TABLE IF NOT EXISTS prompts(body); DELETE FROM prompts")
    db.executemany("INSERT INTO prompts VALUES (?)", [[prompt] for prompt in prompts])
    query = "SELECT sum(output_tokens) FROM waste_map('SELECT rowid, body FROM prompts', ?)"
    return int(db.one(query, options))


def through_server(url: str, options: dict[str, int], prompts: list[str]) -> int:
    def ask(prompt: str) -> int:
        fields = {"prompt": prompt, "stream": True, "stream_options": {"include_usage": True}}
        with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
            connection.request("POST", "/v1/completions", json.dumps(options | fields))
            *_, last, _done, _ = connection.getresponse().read().split(b"\n\n")
        return int(json.loads(last.removeprefix(b"data: "))["usage"]["completion_tokens"])

    with ThreadPoolExecutor(options["batch"]) as clients:
        return sum(clients.map(ask, prompts))


def measure(name: str, answer: Answer, rounds: list[list[str]]) -> float:
    """The median rate. The first round only warms the expert cache."""
    rates = []
    for prompts in rounds:
        start = time.perf_counter()
        rates.append(answer(prompts) / (time.perf_counter() - start))
    rate = statistics.median(rates[1:])
    print(
        f"{name:10}{rate:8.2f} tokens/s  ({', '.join(f'{r:.2f}' for r in rates[1:])})", flush=True
    )
    return rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--budget", default="14G")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--rows", type=int, default=48)
    parser.add_argument("--tokens", type=int, default=32, help="in each reply")
    parser.add_argument("--runs", type=int, default=3)
    flags = parser.parse_args()
    options = {"raw": True, "max_tokens": flags.tokens, "batch": flags.clients}
    sizes = [flags.clients] + [flags.rows] * flags.runs
    rounds = [[work.text(work.ROW_TOKENS) for _ in range(size)] for size in sizes]

    with serving(flags.model, "--budget", flags.budget) as url:
        served = measure("server", partial(through_server, url, options), rounds)
    with closing(Database()) as db:
        db.attach(flags.model, budget=flags.budget)
        mapped = measure("waste_map", partial(through_map, db, options), rounds)
    print(f"the server has {served / mapped:.0%} of the rate of waste_map")


if __name__ == "__main__":
    main()
