"""Spreads a waste_enrich job over a Dask cluster.

waste_enrich still chooses the rows to do and saves the results. This module is its delegate: it
gathers the rows into shares, and has a worker run waste_map on each.
"""

import asyncio
import gc
import json
import math
import os
import uuid
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any, TypedDict

from distributed import Client, Future, wait

from . import Connection
from ._sql import Model, Row, define_function, select
from ._worker import Assignment

__all__ = ["Summary", "enrich"]

SHARES_PER_WORKER = 2  # one to run and one waiting, so that the batch never drains
MOST_GATHERED_BYTES = 64 << 20
WAIT_SECONDS = 0.2


class Summary(TypedDict):
    job: str
    total: int
    done: int
    failed: int
    skipped: int
    computed: int
    seconds: float


def enrich(
    client: Client,
    connection: Connection,
    job: str,
    query: str,
    options: Mapping[str, Any] | None = None,
    *,
    share: int = 256,
    model_path: str | os.PathLike[str] | None = None,
    worker_config: Mapping[str, Any] | None = None,
) -> Summary:
    """Does what waste_enrich(job, query, options) does, with the cluster running the model.

    `connection` has the extension loaded and the model attached. A worker takes up to `share` rows
    at a time, finds the model at `model_path` or else where the database does, and applies
    `worker_config` as waste_config would. Call it again to resume.
    """
    if share < 1:
        raise ValueError("share must be at least 1")
    options = dict(options or {})
    model = Model.find(connection, options.get("model"))
    assignment = Assignment(
        connect=_driver_of(connection),
        path=os.fspath(model_path or model.path),
        identity=model.identity,
        attach_options=model.options | dict(worker_config or {}),
        options=options,
    )
    delegate = _Delegate(client, assignment, share)
    define_function(connection, "dask_delegate", delegate)
    # SQLite holds the connection's mutex while the delegate waits for Dask's thread. If that thread
    # were to collect a forgotten cursor, it would wait for the mutex, and neither would go on.
    gc.collect()
    try:
        arguments = [job, query, json.dumps(options) if options else None]
        sql = "SELECT waste_enrich(?, ?, ?, 'dask_delegate')"
        [(summary,)] = select(connection, sql, *arguments)
    except Exception:
        if delegate.fault:
            raise delegate.fault from None
        raise
    finally:
        delegate.abandon()
    return json.loads(summary)


def _driver_of(connection: Connection) -> type[Any]:
    """Its class in sqlite3 or APSW, beneath any subclass. Workers must use the same one: they may
    be threads, and only one copy of SQLite in a process can use the extension."""
    return type(connection).__mro__[-2]


class _Delegate:
    """The SQL function that waste_enrich calls. Holds a few shares for each worker, and no more."""

    def __init__(self, client: Client, assignment: Assignment, share: int) -> None:
        self.client, self.assignment, self.share = client, assignment, share
        self.gathered: list[Row] = []
        self.gathered_bytes = 0
        self.running: set[Future[list[Row]]] = set()
        self.answers: deque[Row] = deque()
        self.answer: Row = ()
        self.fault: BaseException | None = None
        self.count_workers()

    def __call__(self, verb: str, *arguments: Any) -> Any:
        try:
            return getattr(self, verb)(*arguments)
        except BaseException as error:
            self.fault = error  # since sqlite3 would reduce it to "a function raised an exception"
            if verb != "receive":
                raise
            return self.receive()

    def ready(self) -> bool:
        room = (SHARES_PER_WORKER * self.workers - len(self.running)) * self.share
        return len(self.gathered) < room and self.gathered_bytes < MOST_GATHERED_BYTES

    def send(self, *row: Any) -> None:
        self.gathered.append(row)
        self.gathered_bytes += sum(len(value) for value in row if isinstance(value, bytes))

    def receive(self) -> int | str | None:
        if not self.fault:
            self.submit()
            if not self.answers:
                self.collect()
        if self.answers:
            self.answer = self.answers.popleft()
            return self.answer[0]
        return repr(self.fault) if self.fault else None

    def column(self, index: int) -> Any:
        return self.answer[1 + index]

    def submit(self) -> None:
        """Splits what has been gathered evenly, so that a small job too reaches every worker."""
        rows, self.gathered, self.gathered_bytes = self.gathered, [], 0
        needed = math.ceil(len(rows) / self.share)
        count = min(len(rows), max(needed, self.workers - len(self.running)))
        for index in range(count):
            inputs = rows[len(rows) * index // count : len(rows) * (index + 1) // count]
            # Bound here, since Dask searches a task's arguments row by row.
            task = partial(self.assignment.answer, inputs)
            self.running.add(self.client.submit(task, key=f"waste-{uuid.uuid4().hex}"))

    def collect(self) -> None:
        with suppress(TimeoutError, asyncio.TimeoutError):
            done = wait(self.running, WAIT_SECONDS, "FIRST_COMPLETED").done
            # Those that succeeded go first, so that they are saved ahead of a fault.
            for future in sorted(done, key=lambda future: future.status != "finished"):
                self.answers.extend(future.result())
                self.running.remove(future)
        self.count_workers()

    def count_workers(self) -> None:
        # With none, work is queued all the same: that is what makes an adaptive cluster grow.
        self.workers = max(1, len(self.client.nthreads()))

    def abandon(self) -> None:
        while self.running:
            self.running.pop().release()
