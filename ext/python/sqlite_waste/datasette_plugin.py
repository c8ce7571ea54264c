"""Gives Datasette's permitted visitors the calls that ask a model a question.

Datasette shares a connection among all who are served by one thread. So permitted visitors get
threads of their own, and the extension is never loaded into anyone else's connections. That holds
whatever statements a connection has cached, and a slow reply keeps no anonymous visitor waiting.
"""

import json
import threading
import warnings
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing
from contextvars import ContextVar
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from datasette import Request, actor_matches_allow, hookimpl
from datasette.utils import StartupError, await_me_maybe
from datasette.utils.sqlite import sqlite3

from . import Connection, LoadingUnsupportedError, load

P = ParamSpec("P")
T = TypeVar("T")
App = Callable[[dict[str, Any], Any, Any], Awaitable[None]]

NAME = "sqlite-waste"
DEFAULTS: dict[str, Any] = {"allow": {"id": "*"}, "models": None, "config": None}

serving = threading.Event()
_request_is_permitted = ContextVar("request_is_permitted", default=False)
_thread = threading.local()


class _SplitExecutor(Executor):
    def __init__(self, ordinary: Executor, threads: int) -> None:
        self.ordinary = ordinary
        self.permitted = ThreadPoolExecutor(threads, NAME, setattr, (_thread, "permitted", True))

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        pool = self.permitted if _request_is_permitted.get() else self.ordinary
        return pool.submit(fn, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for pool in (self.ordinary, self.permitted):
            pool.shutdown(wait, cancel_futures=cancel_futures)


def _settings(datasette: Any) -> dict[str, Any]:
    given = datasette.plugin_config(NAME) or {}
    # To Datasette, a null `allow` means everyone. Here it takes `true` to say that.
    return DEFAULTS | {key: value for key, value in given.items() if value is not None}


def _prepare(connection: Connection, settings: dict[str, Any], *, visitor: bool) -> None:
    load(connection, visitor=visitor)
    if settings["models"]:
        uri = Path(settings["models"]).resolve().as_uri()
        connection.execute("ATTACH ? AS waste", [f"{uri}?mode=ro"])


@hookimpl
def startup(datasette: Any) -> None:
    serving.set()
    settings = _settings(datasette)
    if unknown := settings.keys() - DEFAULTS.keys():
        raise StartupError(f"{NAME}: {min(unknown)} is not one of {', '.join(DEFAULTS)}")
    if settings["allow"] is False:
        return
    try:
        with closing(sqlite3.connect(":memory:", uri=True)) as connection:
            _prepare(connection, settings, visitor=False)
            connection.execute("SELECT waste_config(?)", [json.dumps(settings["config"] or {})])
    except (LoadingUnsupportedError, sqlite3.Error) as error:
        # Being merely installed must not keep Datasette from starting.
        if settings != DEFAULTS:
            raise StartupError(f"{NAME}: {error}") from error
        warnings.warn(f"the waste_* functions are not available: {error}", stacklevel=1)
        return
    if datasette.executor:
        threads = datasette.setting("num_sql_threads")
        datasette.executor = _SplitExecutor(datasette.executor, threads)


async def _actor(datasette: Any, request: Any) -> Any:
    """Datasette finds the actor this way too, but only after the wrappers have run."""
    from datasette.plugins import pm  # which is still loading when it imports this module

    for result in pm.hook.actor_from_request(datasette=datasette, request=request):
        if actor := await await_me_maybe(result):
            return actor
    return request.scope.get("actor")


# Innermost, so that it sees an actor that another wrapper has set.
@hookimpl(tryfirst=True)
def asgi_wrapper(datasette: Any) -> Callable[[App], App]:
    def wrap(app: App) -> App:
        async def route(scope: dict[str, Any], receive: Any, send: Any) -> None:
            permitted = scope["type"] == "http" and actor_matches_allow(
                await _actor(datasette, Request(scope, receive)), _settings(datasette)["allow"]
            )
            token = _request_is_permitted.set(permitted)
            try:
                await app(scope, receive, send)
            finally:
                _request_is_permitted.reset(token)

        return route

    return wrap


@hookimpl
def prepare_connection(conn: Connection, datasette: Any) -> None:
    serving.set()
    settings = _settings(datasette)
    # With no threads there is one connection for all, so it is everyone or no one.
    unthreaded_and_open = datasette.executor is None and settings["allow"] is True
    if getattr(_thread, "permitted", False) or unthreaded_and_open:
        _prepare(conn, settings, visitor=True)
