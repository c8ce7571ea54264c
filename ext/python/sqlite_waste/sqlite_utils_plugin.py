"""Loads the extension into every connection that sqlite-utils opens."""

import sys
import warnings

from sqlite_utils import hookimpl

from . import Connection, load


@hookimpl
def prepare_connection(conn: Connection) -> None:
    # Datasette's plugins wrap its visitors' connections in sqlite-utils, which would hand those
    # visitors every function.
    datasette_plugin = sys.modules.get("sqlite_waste.datasette_plugin")
    if datasette_plugin and datasette_plugin.serving.is_set():
        return
    try:
        load(conn)
    except Exception as error:  # most uses of sqlite-utils have nothing to do with us
        warnings.warn(f"the waste_* functions are not available: {error}", stacklevel=1)
