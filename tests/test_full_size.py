"""Kimi K3 at its real size: 2.78 trillion parameters, nearly all zero, in sparse files."""

import json
import re
import time

import pytest

from support import sparse
from support.sql import literal, shell
from support.tensors import read_json

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["checkpoint", "container"])
def k3(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    getattr(sparse, f"write_sparse_{request.param}")(folder)
    return folder


def test_has_the_published_size(k3):
    if (k3 / "manifest.json").exists():
        assert [bank.stat().st_size for bank in k3.glob("experts-*")] == [11_116_478_464] * 92
        return
    index = read_json(k3 / "model.safetensors.index.json")
    assert len(set(index["weight_map"].values())) == 96
    assert len(index["weight_map"]) == 497_220
    assert index["metadata"]["total_size"] == 1_560_860_324_864


def test_memory_plan_grows_with_the_context(k3, db):
    name = db.attach(k3)
    floors = []
    for context in (4096, 32768, 131072, 1048576):
        plan = db.one("SELECT waste_plan(?, ?)", name, {"context": context, "budget": "4G"})
        print(context, plan)
        floors.append(json.loads(plan)["floor_bytes"])
    assert floors == sorted(floors)
    assert floors[0] < 4 << 30


def test_generates_within_four_gibibytes(k3, tmp_path):
    database = tmp_path / "k3.db"
    start = time.monotonic()
    attached = shell(f"SELECT waste_attach({literal(k3)}, {literal({'context': 4096})});", database)
    print(f"attached in {time.monotonic() - start:.1f} s")
    assert attached.stderr == ""

    options = {"raw": True, "max_tokens": len(sparse.REPLY)}
    # The budget is the engine's; the rest of the 4 GiB is for SQLite.
    run = shell(
        f"""SELECT waste_config('{{"budget": "4000M"}}');
        SELECT waste_generate({literal(sparse.PROMPT)}, {literal(options)});
        SELECT busy_seconds, bytes_read FROM waste_stats;\n"""
        ".system grep VmHWM /proc/$PPID/status",
        database,
    )
    print(run.stdout)
    assert run.stderr == ""
    assert sparse.REPLY in run.stdout.splitlines()
    assert int(re.search(r"VmHWM:\s*(\d+) kB", run.stdout)[1]) < 4 << 20
