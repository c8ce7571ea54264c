"""What a worker of a cluster does with its share of a job."""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from . import Connection, load
from ._sql import Model, Row, select

# Each thread keeps a connection, and with it the loaded weights, from one share to the next.
_thread = threading.local()


@dataclass(frozen=True)
class Assignment:
    connect: Callable[[str], Connection]
    path: str
    identity: str
    attach_options: dict[str, Any]
    options: dict[str, Any]

    def answer(self, inputs: list[Row]) -> list[Row]:
        """Turns each (id, prompt, image...) into (id, result column...)."""
        connection = self.open_model()
        images = "".join(f", image{index}" for index in range(len(inputs[0]) - 2))
        connection.execute("DROP TABLE IF EXISTS share")
        connection.execute(f"CREATE TABLE share(id, prompt{images})")
        insert = f"INSERT INTO share VALUES ({', '.join('?' * len(inputs[0]))})"
        with connection:
            connection.executemany(insert, inputs)
        options = json.dumps(self.options | {"model": "shared"})
        return select(connection, "SELECT * FROM waste_map('SELECT * FROM share', ?)", options)

    def open_model(self) -> Any:
        if getattr(_thread, "connect", None) is not self.connect:
            _thread.connection = self.connect(":memory:")
            load(_thread.connection)
            _thread.connect = self.connect
        connection = _thread.connection
        # Attaching what is already attached keeps its weights.
        options = json.dumps(self.attach_options | {"name": "shared"})
        select(connection, "SELECT waste_attach(?, ?)", self.path, options)
        if Model.find(connection, "shared").identity != self.identity:
            raise ValueError(f"a worker's {self.path} is not the model that the database has")
        return connection
