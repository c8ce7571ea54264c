"""One budget for the process: a ceiling on memory that never changes an answer."""

import json
import os
import struct
import time
from pathlib import Path

import apsw
import pytest

from support.models import write_variant
from support.sql import SANITIZED, literal, shell

MIB = 1 << 20
USES = ["manifest", "tokenizer", "base", "trunk", "ring", "scratch", "state", "cache"]
IDS = [(11 * i) % 300 for i in range(90)]
needs_proc = pytest.mark.skipif(not Path("/proc/self/task").is_dir(), reason="needs /proc")


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """A model whose trunk and experts each outweigh the rest of its needs."""
    folder = tmp_path_factory.mktemp("wide") / "wide"
    changes = {"hidden_size": 1024, "intermediate_size": 4096, "moe_intermediate_size": 256}
    return write_variant(folder, "kimi-linear", **changes)


def plan(db, path, **options):
    return json.loads(db.one("SELECT waste_plan(?, ?)", path, options))


def memory(db):
    return dict(db.rows("SELECT model, memory_bytes FROM waste_stats"))


def test_the_plan_adds_up_and_feeds_the_trunk_first(db, wide):
    floor = plan(db, wide, context=256)["floor_bytes"]
    for budget in range(floor, floor + 160 * MIB, 5 * MIB):
        figures = plan(db, wide, context=256, budget=budget)
        assert figures["fits"]
        assert floor <= sum(figures[f"{use}_bytes"] for use in USES) <= budget
        if budget == floor:
            least_cache = figures["cache_bytes"]
        if figures["trunk_bytes"] < figures["full_trunk_bytes"]:
            assert figures["cache_bytes"] == least_cache
    assert figures["cache_bytes"] == figures["full_cache_bytes"]
    assert figures["step_tokens"] > 512
    assert not plan(db, wide, context=256, budget=floor - 1)["fits"]


def test_a_budget_below_the_floor_is_refused_with_both_numbers(db, model):
    floor = plan(db, model("llama"))["floor_bytes"]
    message = f"{floor - 1} bytes.*floor.*{floor} bytes"
    with pytest.raises(apsw.Error, match=message):
        db.attach(model("llama"), budget=floor - 1)
    db.attach(model("llama"), budget=floor)
    db.logits([1])
    with pytest.raises(apsw.Error, match=message):
        db.one("SELECT waste_config(?)", {"budget": floor - 1})


def test_rows_that_outgrow_the_budget_are_set_aside_and_recomputed(db, model):
    path = model("kimi-linear.waste")
    sql = "SELECT text, finish FROM waste_map(?, ?)"
    query = f"SELECT key, 'Row ' || key FROM json_each('{[0] * 12}')"
    db.attach(path, context=256)
    roomy = db.rows(sql, query, {"temperature": 1, "max_tokens": 200})
    db.attach(path, context=255, budget=plan(db, path, context=255)["floor_bytes"] + MIB // 2)
    assert db.rows(sql, query, {"temperature": 1, "max_tokens": 200}) == roomy


def test_lowering_the_budget_takes_memory_back(db, wide):
    floor = plan(db, wide, context=256)["floor_bytes"]
    name = db.attach(wide, context=256, budget="1G")
    before = db.logits(IDS).tobytes()
    full = memory(db)[name]
    for budget in (full - 20 * MIB, floor):
        db.one("SELECT waste_config(?)", {"budget": budget})
        assert memory(db).get(name, 0) <= budget
        assert db.logits(IDS).tobytes() == before
        assert memory(db)[name] <= budget
    db.one("SELECT waste_config(?)", {"budget": "1G"})
    db.logits(IDS[::-1])
    assert memory(db)[name] > full - 20 * MIB


def test_two_connections_share_a_model_and_two_models_a_budget(db, connect, model, wide):
    budget = plan(db, wide, context=256)["floor_bytes"] + 30 * MIB
    other = connect()
    db.attach(wide, name="a", context=256, budget=budget)
    other.attach(wide, name="same", context=256)
    before = db.logits(IDS).tobytes()
    other.logits([1, 2])
    assert db.one("SELECT prompt_tokens FROM waste_stats") == len(IDS) + 2

    db.attach(model("llama"), name="b", context=256)
    for _ in range(2):
        db.logits(IDS, model="b")
        assert sum(memory(db).values()) <= budget
        assert db.logits(IDS, model="a").tobytes() == before
        assert sum(memory(db).values()) <= budget


@needs_proc
@pytest.mark.skipif(SANITIZED, reason="the sanitizer has memory of its own")
@pytest.mark.parametrize("extra", [0, 50 * MIB])
def test_peak_memory_stays_within_the_budget(db, wide, extra):
    budget = plan(db, wide, context=256)["floor_bytes"] + extra
    rows = "SELECT value, value || ' is the number of this row' FROM generate_series(1, 30)"
    status = ".shell grep VmHWM /proc/$PPID/status"
    result = shell(f"""{status}
        SELECT waste_attach({literal(wide)}, {literal({"context": 256, "budget": budget})});
        SELECT count(text) FROM waste_map({literal(rows)}, '{{"max_tokens": 3}}');\n{status}""")
    assert "30" in result.stdout.splitlines(), result.stderr
    before, peak = (int(s.split()[1]) << 10 for s in result.stdout.splitlines() if "VmHWM" in s)
    assert peak - before <= budget


@needs_proc
def test_an_idle_model_sleeps_and_a_closed_one_leaves_no_threads(db, model):
    threads = len(os.listdir("/proc/self/task"))
    name = db.attach(model("kimi-linear.waste"), threads=3, cpus=sorted(os.sched_getaffinity(0)))
    db.generate("hello", max_tokens=3)
    assert len(os.listdir("/proc/self/task")) >= threads + 3
    time.sleep(0.05)
    used = time.process_time()
    time.sleep(0.3)
    assert time.process_time() - used < 0.02
    db.one("SELECT waste_detach(?)", name)
    time.sleep(0.05)  # a joined thread stays listed for a moment
    assert len(os.listdir("/proc/self/task")) == threads


def test_weights_that_give_nan_are_an_error(db, model_copy):
    path = model_copy("llama")
    db.attach(path)
    offset = db.one("SELECT offset FROM waste_tensors WHERE name = 'model.norm.weight'")
    with next(path.glob("*.safetensors")).open("r+b") as file:
        file.seek(offset)
        file.write(struct.pack("<H", 0x7FC0))
    db.attach(path)
    for options in ({}, {"temperature": 1, "top_k": 2}, {"labels": ["a", "b"]}):
        with pytest.raises(apsw.Error, match="NaN"):
            db.generate("hello", **options)
