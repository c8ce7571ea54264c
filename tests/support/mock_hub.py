"""The part of Hugging Face's API that `waste pull` uses, on loopback, with faults to order."""

import hashlib
import json
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Protocol
from urllib.parse import unquote, urlsplit

REPOSITORY = "owner/tiny"
COMMIT = "c0ffee" + "0" * 34


@dataclass(frozen=True)
class Answer:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    cut_at: int | None = None  # sends only this much of the body, and then hangs up
    stalls: bool = False  # or instead waits for the client to


class Fault(Protocol):
    def __call__(self, answer: Answer, /) -> Answer: ...


def changing(**changes: Any) -> Fault:
    return lambda answer: replace(answer, **changes)


def describe(name: str, contents: bytes) -> dict[str, Any]:
    blob = hashlib.sha1(b"blob %d\0%s" % (len(contents), contents)).hexdigest()
    entry = {"type": "file", "path": name, "size": len(contents), "oid": blob}
    if name.endswith((".safetensors", ".bin")):
        entry |= {"oid": "0" * 40, "lfs": {"oid": hashlib.sha256(contents).hexdigest()}}
    return entry


class Hub(ThreadingHTTPServer):
    """Requests go by the name of their file, or else "revision" or "tree"."""

    def __init__(self, files: dict[str, bytes]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = files
        self.listed: dict[str, dict[str, Any]] = defaultdict(dict)  # overrides of a file's entry
        self.faults: dict[str, list[Fault]] = defaultdict(list)  # one for each request, in order
        self.requests: dict[str, list[dict[str, str]]] = defaultdict(list)  # their headers
        self.page_size = 1000

    def page(self, start: int) -> Answer:
        entries = [describe(name, data) | self.listed[name] for name, data in self.files.items()]
        end = start + self.page_size
        link = {"Link": f'<{self.url}/api/models/{REPOSITORY}/tree/{COMMIT}?{end}>; rel="next"'}
        return Answer(200, json.dumps(entries[start:end]).encode(), link if entries[end:] else {})

    def file(self, name: str, wanted: str | None) -> Answer:
        data = self.files[name]
        if not wanted:
            return Answer(200, data)
        start = int(wanted.removeprefix("bytes=").removesuffix("-"))
        span = f"bytes {start}-{len(data) - 1}/{len(data)}"
        return Answer(206, data[start:], {"Content-Range": span})

    def answer(self, url: str, headers: dict[str, str]) -> Answer:
        parts = urlsplit(url)
        name = unquote(parts.path.removeprefix(f"/{REPOSITORY}/resolve/{COMMIT}/"))
        if name in self.files:
            answer = self.file(name, headers.get("Range"))
        elif parts.path == f"/api/models/{REPOSITORY}/tree/{COMMIT}":
            name, answer = "tree", self.page(int(parts.query or 0))
        elif parts.path.removeprefix(f"/api/models/{REPOSITORY}/revision/") in ("main", "pr%2F1"):
            name, answer = "revision", Answer(200, json.dumps({"sha": COMMIT}).encode())
        else:
            answer = Answer(404)
        self.requests[name].append(headers)
        return self.faults[name].pop(0)(answer) if self.faults[name] else answer


class Handler(BaseHTTPRequestHandler):
    server: Hub

    def do_GET(self) -> None:
        answer = self.server.answer(self.path, dict(self.headers))
        self.send_response(answer.status)
        for name, value in ({"Content-Length": str(len(answer.body))} | answer.headers).items():
            self.send_header(name, value)
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(answer.body[: answer.cut_at])
            if answer.stalls:
                self.rfile.read(1)

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


@contextmanager
def running_hub(files: dict[str, bytes]) -> Iterator[Hub]:
    with Hub(files) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()
