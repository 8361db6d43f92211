"""Gives a user's own code `afarray.mutable` where it imports NumPy. Libraries keep the real one."""

from __future__ import annotations

import builtins
import functools
import gc
import runpy
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import afarray.mutable

_PACKAGE = Path(afarray.mutable.__file__).resolve().parents[1]


class OwnCode:
    """`__main__`, and the modules under a folder that were not installed there."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self.has_file = functools.cache(self._has_file)

    def _has_file(self, name: str) -> bool:
        path = Path(name).resolve()
        installed = {"site-packages", "dist-packages"} & {*path.parts} or any(
            path.is_relative_to(x) and not self._folder.is_relative_to(x)
            for x in (_PACKAGE, Path(runpy.__file__).resolve().parent)
        )
        return path.is_relative_to(self._folder) and path.is_file() and not installed

    def has_module(self, namespace: Mapping[str, Any]) -> bool:
        file = namespace.get("__file__")
        return namespace.get("__name__") == "__main__" or (file is not None and self.has_file(file))


def redirect_numpy(own: OwnCode) -> None:
    """Change what `import numpy` gives that code from now on."""
    original = builtins.__import__

    def import_(
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> Any:
        module = original(name, globals, locals, fromlist, level)
        first, *rest = name.split(".")
        if first != "numpy" or level or not own.has_module(globals or {}):
            return module
        return functools.reduce(getattr, rest if fromlist else (), afarray.mutable)

    builtins.__import__ = import_


def run(script: Path, arguments: Sequence[str]) -> None:
    """Run a script as Python itself would."""
    sys.argv[:] = [str(script), *arguments]
    sys.path[0] = str(script.resolve().parent)
    gc.freeze()  # or the collector would go through afarray's own objects, now and at exit
    runpy.run_path(str(script), run_name="__main__")
