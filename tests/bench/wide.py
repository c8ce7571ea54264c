"""Times what the headline benchmarks leave out, once each: batches, long contexts, constraints,
MXFP4, images and real weights.

Each argument is a group, a checkpoint or container with real weights, or a GGUF for LLAMA_BENCH.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from support import sparse
from support.configs import K3
from support.models import write_variant
from support.pictures import picture, saved
from support.sql import ROOT, Database

from . import work
from .peers import PEERS
from .run import SHELF, model_path

PROSE = (ROOT / "docs/architecture.md").read_text() + (ROOT / "docs/memory.md").read_text()
RECORD = (
    "Maria Gonzalez of Northwind Trading, 14 Harbour Street, Wellington, ordered {} oak chairs."
)
FIELDS = {
    name: {"type": "string", "maxLength": 40} for name in ["person", "company", "address", "goods"]
}
SCHEMA = {"type": "object", "properties": FIELDS, "required": list(FIELDS)}
# Four layers of gpt-oss-20b, with a tiny vocabulary.
GPT_OSS = {
    "num_hidden_layers": 4,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
    "sliding_window": 128,
    "hidden_size": 2880,
    "intermediate_size": 2880,
    "num_attention_heads": 64,
    "num_key_value_heads": 8,
    "head_dim": 64,
    "num_local_experts": 32,
    "num_experts_per_tok": 4,
    "experts_per_token": 4,
}


def report(name: str, rate: float, unit: str) -> None:
    print(f"  {name:40}{rate:9.2f} {unit}/s", flush=True)


def show(name: str, units: float, unit: str, action: Callable[[], object]) -> None:
    start = time.perf_counter()
    action()
    report(name, units / (time.perf_counter() - start), unit)


def fill(db: Database, bodies: list[str]) -> None:
    db.execute("DROP TABLE IF EXISTS items; CREATE TABLE items(body)")
    db.executemany("INSERT INTO items VALUES (?)", [[body] for body in bodies])


def show_map(db: Database, name: str, bodies: list[str], **options: object) -> None:
    fill(db, bodies)
    query = "SELECT count(text) FROM waste_map('SELECT rowid, body FROM items', ?)"
    show(name, len(bodies), "rows", lambda: db.one(query, options))


def show_decode(db: Database, name: str, prompts: list[str], tokens: int) -> None:
    fill(db, prompts)
    query = "SELECT sum(output_tokens) FROM waste_map('SELECT rowid, body FROM items', ?)"
    start = time.perf_counter()
    made = db.one(query, {"raw": True, "temperature": 1, "max_tokens": tokens})
    report(name, made / (time.perf_counter() - start), "tok")


def show_prefill(db: Database) -> None:
    ids = db.tokenize(PROSE)
    db.logits(ids[512:1024])
    show("prefill of 512 tokens", 512, "tok", lambda: db.logits(ids[:512]))


def warm_kl12(shelf: Path) -> Database:
    db = Database()
    db.attach(model_path(shelf, "kl12", ".waste"), budget="14G")
    for _ in range(3):
        work.prefill(db)
    return db


def batches(shelf: Path) -> None:
    with closing(warm_kl12(shelf)) as db:
        for batch in [2, 4, 16]:
            prompts = [work.text(work.DECODE_PROMPT) for _ in range(batch)]
            show_decode(db, f"decode, batch of {batch}", prompts, 64)
        shared = work.text(work.SHARED_TOKENS)
        fill(db, [shared + work.text(work.ROW_TOKENS) for _ in range(16)])
        plain = "SELECT count(waste_generate(body, ?)) FROM items"
        options = {"raw": True, "max_tokens": work.ROW_OUTPUT}
        show("rows by plain waste_generate", 16, "rows", lambda: db.one(plain, options))
        rows = [work.text(work.ROW_TOKENS) for _ in range(64)]
        show_map(db, "rows with three labels", rows, system=shared, labels=["abc", "def", "ghi"])
        show_map(db, "rows of 1,000 tokens", [work.text(1000) for _ in range(3)], **options)


def show_context(db: Database, length: int) -> None:
    """One streamed reply: the time to its first piece is the prefill, and the rest is decode."""
    prompt = "".join(work.text(100) for _ in range(length // 100))
    options = json.dumps({"raw": True, "temperature": 1, "max_tokens": 65})
    start = time.perf_counter()
    pieces = db.execute("SELECT 1 FROM waste_stream(?, ?)", (prompt, options))
    times = [time.perf_counter() for _ in pieces]
    report(f"prefill of {length} tokens", length / (times[0] - start), "tok")
    report(f"decode after {length} tokens", 64 / (times[-1] - times[0]), "tok")


def contexts(shelf: Path) -> None:
    with closing(warm_kl12(shelf)) as db:
        for length in [8000, 32000]:
            show_context(db, length)


def streamed(shelf: Path) -> None:
    with closing(Database()) as db:
        db.attach(model_path(shelf, "kl12", ".waste"), context=1024, budget="500M")
        db.generate(work.text(4), raw=True, max_tokens=1)
        show_decode(db, "decode in 500M", [work.text(4)], 16)


def mxfp4(shelf: Path) -> None:
    with tempfile.TemporaryDirectory(dir=shelf) as folder, closing(Database()) as db:
        db.attach(write_variant(Path(folder), "gpt-oss", **GPT_OSS), budget="8G")
        show_prefill(db)
        show_decode(db, "decode", ["Once"], 128)


def show_image(model: Path, name: str) -> None:
    def ask(seed: int) -> None:
        image, options = saved(picture(448, 448, seed=seed)), {"max_tokens": 1}
        db.one("SELECT waste_generate('a', ?, ?)", options, image)

    with closing(Database()) as db:
        db.attach(model, budget="8G")
        ask(0)
        show(f"an image of 256 tokens, {name}", 256, "tok", lambda: ask(1))


def images(shelf: Path) -> None:
    """K3's tower, before a tiny text model."""
    tower = sparse.VISION | {"text_hidden_size": K3["text_config"]["hidden_size"]}
    with tempfile.TemporaryDirectory(dir=shelf) as folder, closing(Database()) as db:
        checkpoint = write_variant(Path(folder, "k3"), "k3", vision_config=tower)
        show_image(checkpoint, "BF16")
        container = Path(folder, "k3.waste")
        db.one("SELECT waste_convert(?, ?)", checkpoint, container)
        show_image(container, "converted")


def real_weights(model: Path) -> None:
    with closing(Database()) as db:
        db.attach(model, budget="8G")
        show_prefill(db)
        show_decode(db, "decode", ["Once upon a time"], 128)
        records = [RECORD.format(n) for n in range(2, 38)]
        show_map(db, "JSON extraction", records[:32], schema=SCHEMA)
        show_map(db, "JSON extraction, one row at a time", records[32:], schema=SCHEMA, batch=1)
        text = PROSE * (10**7 // len(PROSE))
        query = "SELECT length(waste_tokenize(?))"
        show("tokenizing 10 MB", len(text) / 1e6, "MB", lambda: db.one(query, text))


def llama_cpp(model: Path) -> None:
    peer = PEERS["llama.cpp"]
    if not peer.binary:
        raise SystemExit(f"{model} needs {peer.variable}")
    for kind in ["prefill", "decode"]:
        report(f"{kind} by llama.cpp", peer.rate(peer.binary, model, "", kind), "tok")


GROUPS = {group.__name__: group for group in [batches, contexts, streamed, mxfp4, images]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="*", help=f"the groups are {', '.join(GROUPS)}")
    parser.add_argument("--models", type=Path, default=SHELF)
    arguments = parser.parse_args()
    arguments.models.mkdir(parents=True, exist_ok=True)
    for subject in arguments.subjects or GROUPS:
        print(subject, flush=True)
        if subject in GROUPS:
            GROUPS[subject](arguments.models)
        else:
            (llama_cpp if subject.endswith(".gguf") else real_weights)(Path(subject))


if __name__ == "__main__":
    main()
