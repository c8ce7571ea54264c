"""Language models inside SQLite: `load(connection)` adds the waste_* functions."""

from pathlib import Path
from typing import Any, Protocol

__all__ = ["Connection", "LoadingUnsupportedError", "load", "loadable_path"]


class Connection(Protocol):
    """A connection of sqlite3, pysqlite3 or APSW."""

    def execute(self, sql: str, parameters: Any = ..., /) -> Any: ...
    def enable_load_extension(self, enable: bool, /) -> None: ...
    def load_extension(self, path: str, /) -> None: ...


class LoadingUnsupportedError(RuntimeError):
    """This Python's sqlite3 module cannot load any extension."""


def loadable_path() -> str:
    """The extension's file, for any program that loads SQLite extensions."""
    folder = Path(__file__).parent
    for path in folder.glob("waste0.*"):
        return str(path)
    raise FileNotFoundError(f"{folder} holds no built extension; install the package with pip")


def load(connection: Connection, *, visitor: bool = False) -> None:
    """Loads the extension, and leaves the loading of extensions switched off.

    With `visitor`, the connection gets only the calls that ask an attached model a question.
    """
    if not hasattr(connection, "enable_load_extension"):
        raise LoadingUnsupportedError(
            "this Python's sqlite3 module was built without loadable extensions; use a connection "
            "from apsw or pysqlite3, or a Python from your system, Homebrew, conda or uv"
        )
    connection.enable_load_extension(True)
    try:
        if visitor:  # before Python 3.12, only SQL can name an entry point
            sql = "SELECT load_extension(?, 'waste_visitor_init')"
            connection.execute(sql, [loadable_path()]).fetchall()
        else:
            connection.load_extension(loadable_path())
    finally:
        connection.enable_load_extension(False)
