"""sqlite_waste.dask, on a cluster of processes on loopback."""

import gc
import json
import os
import shutil
import signal
import sys
import weakref
from importlib import import_module

import apsw
import pytest
from distributed import Client, KilledWorker, LocalCluster

from support.models import write_variant
from support.packaging import run

QUERY = "SELECT id, body FROM t"
SHORT = {"max_tokens": 3}
RESULTS = """SELECT key, text, probability, finish, prompt_tokens, output_tokens, error, digest
             FROM waste_results WHERE job = ? ORDER BY key"""


@pytest.fixture(scope="module")
def client(package, tmp_path_factory):
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            memory_limit=0,
            local_directory=tmp_path_factory.mktemp("dask"),
            scheduler_kwargs={"allowed_failures": 0},  # so that a kill stops the job
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def jobs(package, apsw_connection, model):
    package.load(apsw_connection)
    apsw_connection.set_busy_timeout(30_000)
    apsw_connection.execute("PRAGMA synchronous = OFF; CREATE TABLE t(id, body, image)")
    apsw_connection.execute("SELECT waste_attach(?)", [str(model("llama"))]).fetchall()
    return apsw_connection


@pytest.fixture
def enrich(client, jobs):
    def spread(options=SHORT, query=QUERY, **settings):
        settings.setdefault("worker_config", {"threads": 1, "budget": "128M"})
        helper = import_module("sqlite_waste.dask")
        return helper.enrich(client, jobs, "spread", query, options, **settings)

    return spread


def add_rows(jobs, count):
    with jobs:
        jobs.executemany("INSERT INTO t VALUES (?1, 'row ' || ?1, NULL)", zip(range(count)))


def enrich_here(jobs, job, options=SHORT, query=QUERY):
    arguments = [job, query, json.dumps(options)]
    return json.loads(jobs.execute("SELECT waste_enrich(?, ?, ?)", arguments).get)


def assert_same_as_one_machine(jobs, options=SHORT, query=QUERY):
    enrich_here(jobs, "here", options, query)
    assert (
        jobs.execute(RESULTS, ["spread"]).fetchall() == jobs.execute(RESULTS, ["here"]).fetchall()
    )


@pytest.mark.parametrize("options", [SHORT, {"labels": ["yes", "no", "é"]}])
def test_every_kind_of_row_ends_as_on_one_machine(options, jobs, enrich):
    add_rows(jobs, 20)
    jobs.execute("""INSERT INTO t VALUES
        ('007', 'row 1', NULL), (x'00', NULL, NULL), (1.5, 2.5, NULL), ('empty', '', NULL),
        ('nul', 'a' || char(0) || 'b', NULL), ('bad text', CAST(x'ff' AS TEXT), NULL),
        ('bad image', 'a', CAST(x'ff' AS TEXT))""")
    query = "SELECT * FROM t"
    summary = enrich(options, query, share=4)
    assert (summary["total"], summary["done"], summary["failed"]) == (27, 25, 2)
    assert jobs.execute("SELECT done, finished_at NOTNULL FROM waste_jobs").get == (25, 1)
    assert_same_as_one_machine(jobs, options, query)
    assert enrich_here(jobs, "spread", options, query)["skipped"] == 25


def test_the_workers_do_only_what_is_not_done_and_all_of_it(jobs, enrich):
    add_rows(jobs, 10)
    enrich_here(jobs, "spread", query=f"{QUERY} LIMIT 6")
    jobs.execute("UPDATE t SET body = 'changed' WHERE id = 0")
    stats = "SELECT prompt_tokens FROM waste_stats"
    before = jobs.execute(stats).get
    jobs.row_trace = lambda _cursor, _row: "a caller's own kind of row"
    assert enrich()["computed"] == 5
    assert enrich()["computed"] == 0
    jobs.row_trace = None
    assert jobs.execute(stats).get == before


def test_workers_may_have_a_copy_of_the_model_but_not_another(jobs, enrich, model, tmp_path):
    add_rows(jobs, 4)
    other = write_variant(tmp_path / "other", "llama", num_hidden_layers=1)
    with pytest.raises(ValueError, match="not the model"):
        enrich(model_path=other)
    assert "not the model" in jobs.execute("SELECT error FROM waste_jobs").get
    with pytest.raises(apsw.Error, match="absent"):
        enrich(model_path=tmp_path / "absent")

    assert enrich(model_path=shutil.copytree(model("llama"), tmp_path / "copy"))["done"] == 4
    assert_same_as_one_machine(jobs)


def test_mistakes_are_named_before_any_work(enrich):
    with pytest.raises(apsw.Error, match='under the name "k3"'):
        enrich({"model": "k3"})
    with pytest.raises(apsw.Error, match="max_token"):
        enrich({"max_token": 1})
    with pytest.raises(ValueError, match="share"):
        enrich(share=0)


def test_no_garbage_is_left_for_dasks_thread_to_collect(jobs, enrich):
    """Freeing a cursor there would deadlock."""
    add_rows(jobs, 1)
    cycle = [jobs.cursor()]
    cycle.append(cycle)
    cursor = weakref.ref(cycle[0])
    gc.collect()  # which makes it too old for the next few collections
    del cycle
    jobs.create_scalar_function("collected", lambda: cursor() is None)
    assert enrich(query=f"{QUERY} WHERE collected()")["done"] == 1


def test_a_job_resumes_after_a_worker_is_killed(client, jobs, enrich, tmp_path):
    fuse = tmp_path / "fuse"
    fuse.touch()

    def die_once_on_reaching_row_400():
        from sqlite_waste._worker import Assignment

        answer = Assignment.answer

        def answer_or_die(self, inputs):
            if any(row[1] == b"row 400" for row in inputs) and fuse.exists():
                fuse.unlink()
                os.kill(os.getpid(), signal.SIGKILL)
            return answer(self, inputs)

        Assignment.answer = answer_or_die

    add_rows(jobs, 600)
    client.run(die_once_on_reaching_row_400)
    with pytest.raises(KilledWorker):
        enrich(share=50)
    done, error = jobs.execute("SELECT done, error FROM waste_jobs WHERE finished_at ISNULL").get
    assert 0 < done == jobs.execute("SELECT count(*) FROM waste_results").get < 600
    assert "KilledWorker" in error

    summary = enrich()
    assert (summary["skipped"], summary["computed"]) == (done, 600 - done)
    assert_same_as_one_machine(jobs)


MEASURE = """
import json, resource, sys, apsw, distributed, sqlite_waste.dask
db = apsw.Connection(sys.argv[1])
sqlite_waste.load(db)
with distributed.Client(sys.argv[2]) as client:
    options = {"max_tokens": 1, "raw": True}
    summary = sqlite_waste.dask.enrich(
        client, db, "job", sys.argv[3], options, worker_config={"threads": 1, "budget": "128M"})
with open("/proc/self/status") as status:
    [peak] = (int(line.split()[1]) // 1024 for line in status if line.startswith("VmHWM"))
cpu = resource.getrusage(resource.RUSAGE_SELF)
print(json.dumps([summary["computed"], peak, round(cpu.ru_utime + cpu.ru_stime, 1)]))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_caller_needs_no_more_memory_for_more_rows(client, jobs, site):
    def measure(rows):
        jobs.execute("DELETE FROM t; DELETE FROM waste_results")
        add_rows(jobs, rows)
        arguments = [jobs.filename, client.scheduler.address, QUERY]
        return json.loads(run(sys.executable, "-c", MEASURE, *arguments, PYTHONPATH=site))

    small, large = measure(20_000), measure(200_000)
    print(f"rows, peak MiB and CPU seconds: {small}, {large}")
    assert (small[0], large[0]) == (20_000, 200_000)
    assert large[1] < small[1] + 16
