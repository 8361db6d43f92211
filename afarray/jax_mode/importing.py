"""`as_jax`, after which each module of `jax` is a view of the public names of one of ours."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from afarray.configuration import SWITCHES, clear_caches, config
from afarray.core.dtypes import bfloat16
from afarray.core.settings import settings

# Any other module is what the same attributes of `afarray` lead to.
_ELSEWHERE = {"jax": "afarray", "jax.ops": "afarray.lax.segments"}
_ABSENT: Any = object()


def as_jax() -> None:
    """Make `import jax` give afarray from now on, in this process and all its libraries.

    Where JAX's rules differ from NumPy's they then hold, with 32-bit defaults until
    `jax_enable_x64` is set. Call it before anything imports JAX.
    """
    if settings.as_jax:
        return
    if "jax" in sys.modules:
        raise RuntimeError(
            "JAX itself has been imported already. Call afarray.as_jax() before any import of JAX "
            "or of a library that uses it; in a notebook, restart the kernel first"
        )
    settings.as_jax, settings.enable_x64 = True, False
    clear_caches()
    sys.meta_path.insert(0, _Importer())


def _missing(name: str) -> str:
    private = ", which imitates none of JAX's private modules" * name.startswith("jax._src")
    return f"{name} is missing: `jax` is afarray in this process{private}. See docs/from-jax.md"


def _find(name: str) -> Any:
    """Return what stands for a dotted name of JAX's, or `_ABSENT`."""
    from afarray.jax_mode.names import ONLY_IN_JAX

    if name in ONLY_IN_JAX:
        return ONLY_IN_JAX[name]
    if name in _ELSEWHERE:
        return importlib.import_module(_ELSEWHERE[name])
    above, _, last = name.rpartition(".")
    parent = _find(above)
    if last in _public(parent):
        return getattr(parent, last)
    inner = f"{parent.__name__}.{last}" if hasattr(parent, "__path__") and above != "jax" else None
    return importlib.import_module(inner) if inner and importlib.util.find_spec(inner) else _ABSENT


def _public(target: Any) -> list[str]:
    return getattr(target, "__all__", None) or [x for x in dir(target) if not x.startswith("_")]


class _View(ModuleType):
    """A module of `jax`. It looks each name up once."""

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return _public(_find(self.__name__))
        whole = f"{self.__name__}.{name}"
        if (found := _find(whole)) is _ABSENT:
            raise AttributeError(_missing(whole))
        vars(self)[name] = importlib.import_module(whole) if type(found) is ModuleType else found
        return vars(self)[name]

    def __dir__(self) -> list[str]:
        from afarray.jax_mode.names import ONLY_IN_JAX

        extra = [x.rpartition(".") for x in (*ONLY_IN_JAX, *_ELSEWHERE)]
        return [*{*self.__all__, *(name for above, _, name in extra if above == self.__name__)}]


class _Importer:
    """A finder and a loader. Every view is a package, so that `from jax.x import y` asks it too."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] != "jax":
            return None
        if _find(name) is _ABSENT:
            raise ModuleNotFoundError(_missing(name))
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _View(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ != "jax":
            return
        bfloat16()  # so that NumPy knows its name, as it does once JAX is imported
        for name in SWITCHES:  # a program may set these variables just before
            if text := os.environ.get(name.upper()):
                config.update(name, text.lower() in ("1", "t", "true", "y", "yes", "on"))
