"""The `waste` command as its users run it: to its end, at a terminal, or as a server."""

import os
import pty
import re
import select
import signal
import subprocess
import sys
import termios
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from .sql import BUILD

PATIENCE = 60
# It makes the terminal on stdin the controlling one, so that Ctrl-C becomes a signal.
TAKE_TERMINAL = (
    "import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0); "
    "os.execv(sys.argv[1], sys.argv[1:])"
)


def command_line(*arguments: object) -> list[str]:
    return [str(BUILD / "waste"), *map(str, arguments)]


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """Without the developer's own tokens, mirror or proxy."""
    own = re.compile(r"HF_.*|WASTE_API_KEY|.*_proxy", re.IGNORECASE)
    return {k: v for k, v in os.environ.items() if not own.fullmatch(k)} | dict(extra or {})


def waste(
    *arguments: object,
    stdin: str = "",
    status: int = 0,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> subprocess.CompletedProcess[str]:
    """Runs it, and checks its exit status."""
    done = subprocess.run(
        command_line(*arguments),
        input=stdin,
        env=environment(env),
        cwd=cwd,
        capture_output=True,
        encoding="utf-8",
        timeout=PATIENCE,
        check=False,
    )
    assert done.returncode == status, (done.returncode, done.stderr)
    return done


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


class Terminal:
    """The command on a pseudo-terminal."""

    def __init__(self, *arguments: object, env: Mapping[str, str] | None = None) -> None:
        self.screen, device = pty.openpty()
        self.unread = b""
        self.process = subprocess.Popen(
            [sys.executable, "-Sc", TAKE_TERMINAL, *command_line(*arguments)],
            stdin=device,
            stdout=device,
            stderr=device,
            env=environment({"TERM": "xterm", **(env or {})}),
            start_new_session=True,
        )
        os.close(device)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.screen)

    def type(self, keys: str) -> None:
        os.write(self.screen, keys.encode())

    def expect(self, pattern: str) -> str:
        """Reads up to the end of a match, and gives all that it read."""
        while not (match := re.search(pattern.encode(), self.unread)):
            assert select.select([self.screen], [], [], PATIENCE)[0], self.unread
            self.unread += os.read(self.screen, 65536)
        seen, self.unread = self.unread[: match.end()], self.unread[match.end() :]
        return seen.decode(errors="replace")

    def expect_prompt(self) -> None:
        """Waits until the line editor has taken over from the terminal."""
        self.expect("\n> ")
        eventually(lambda: not termios.tcgetattr(self.screen)[3] & termios.ICANON)

    def status(self) -> int:
        return self.process.wait(PATIENCE)


@contextmanager
def serving(model: Path, *flags: object, env: Mapping[str, str] | None = None) -> Iterator[str]:
    """Gives the base URL of a server on a free port of loopback, which must then stop cleanly."""
    with subprocess.Popen(
        command_line("serve", model, "--port", 0, "--quiet", *flags),
        stdout=subprocess.PIPE,
        env=environment(env),
        text=True,
    ) as server:
        try:
            assert server.stdout
            url = server.stdout.readline().strip()
            assert url.startswith("http://127."), url
            yield url
            server.send_signal(signal.SIGINT)
            assert server.wait(PATIENCE) == 0
        finally:
            server.kill()
