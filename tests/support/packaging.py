"""Running what a user of the installed product would run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from .sql import ROOT

EXAMPLES = ROOT / "tests/embedding"


def run(*command: str | Path, cwd: str | Path = "/", **environment: str | Path) -> str:
    """Gives the output of a command that must succeed."""
    env = os.environ | {name: str(value) for name, value in environment.items()}
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, check=False)
    assert result.returncode == 0, result.stderr.decode(errors="replace")
    return result.stdout.decode()


def loads_extensions(python: str) -> bool:
    probe = "import sqlite3; print(hasattr(sqlite3.Connection, 'load_extension'))"
    return shutil.which(python) is not None and run(python, "-c", probe).strip() == "True"


def loading_python() -> str:
    """An interpreter whose own sqlite3 loads extensions. Skips the test if there is none."""
    for python in (sys.executable, "/usr/bin/python3"):
        if loads_extensions(python):
            return python
    pytest.skip("no Python here has an sqlite3 that loads extensions")
