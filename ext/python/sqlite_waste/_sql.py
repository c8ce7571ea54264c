"""Reading a database in the same way through sqlite3 and APSW."""

import hashlib
import json
from collections.abc import Callable
from typing import Any, NamedTuple

Row = tuple[Any, ...]


def select(connection: Any, sql: str, *parameters: Any) -> list[Row]:
    """Gives plain tuples, whatever the caller has the connection make of its rows."""
    cursor = connection.cursor()
    if hasattr(cursor, "row_factory"):
        cursor.row_factory = None
    else:
        cursor.row_trace = lambda _cursor, row: row
    return cursor.execute(sql, parameters).fetchall()


def define_function(connection: Any, name: str, function: Callable[..., Any]) -> None:
    if hasattr(connection, "create_scalar_function"):
        connection.create_scalar_function(name, function)
    else:
        connection.create_function(name, -1, function)


class Model(NamedTuple):
    path: str
    options: dict[str, Any]
    identity: str  # shared by copies of the model, wherever they lie and whenever they were made

    @classmethod
    def find(cls, connection: Any, name: str | None) -> "Model":
        # The extension's own message says best that there is no such model.
        select(connection, "SELECT waste_detokenize('[]', ?)", json.dumps({"model": name}))
        schemas = [row[1] for row in select(connection, "PRAGMA database_list")]
        home = "waste" if "waste" in schemas else "main"
        [(name, path, options, config)] = select(
            connection,
            f"SELECT name, path, options, config FROM {home}.waste_models "
            "WHERE name = ifnull(?, name) ORDER BY is_default DESC, name LIMIT 1",
            name,
        )
        files = select(
            connection,
            f"SELECT name, bytes FROM {home}.waste_files WHERE model = ? ORDER BY name",
            name,
        )
        identity = hashlib.sha256(json.dumps([config, files]).encode()).hexdigest()
        return cls(path, json.loads(options), identity)
