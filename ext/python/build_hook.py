"""Puts the extension and the command in the wheel, from a staged `make install`."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class NativeFiles(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.stage = Path(tempfile.mkdtemp())
        build = os.environ.get("WASTE_BUILD", "build/wheel")
        places = [f"DESTDIR={self.stage}", "BINDIR=/bin", "LIBDIR=/lib"]
        subprocess.run(
            ["make", "--silent", f"-j{os.cpu_count() or 1}", "install", f"BUILD={build}", *places],
            cwd=self.root,
            env={"CFLAGS": "-O2", **os.environ},
            check=True,
        )
        [extension] = self.stage.glob("lib/waste0.*")
        if version == "editable":
            shutil.copy(extension, Path(self.root, "ext/python/sqlite_waste"))
        else:
            build_data["force_include"][str(extension)] = f"sqlite_waste/{extension.name}"
        # The program itself rather than an entry point, so that no interpreter starts before it.
        build_data["shared_scripts"][str(self.stage / "bin/waste")] = "waste"
        # Nothing links against Python, so one wheel serves every version of it.
        platform = sysconfig.get_platform().replace("universal2", os.uname().machine)
        build_data["tag"] = "py3-none-" + platform.replace("-", "_").replace(".", "_")
        build_data["pure_python"] = False

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self.stage)
