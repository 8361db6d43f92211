"""The one way from the Array up to the layers that are built on it."""

from __future__ import annotations

import importlib
from typing import Any


class LateModule:
    """Stands for a module that imports the Array, and so cannot be imported by it."""

    def __init__(self, name: str) -> None:
        self.__name__ = name  # as the module has it, for a thread that races with the change below

    def __getattr__(self, attribute: str) -> Any:
        module = importlib.import_module(self.__name__)
        # Python looks attributes up faster on a class with no `__getattr__`.
        self.__dict__, self.__class__ = vars(module), _Loaded  # type: ignore[assignment]
        return getattr(module, attribute)


class _Loaded:
    """A LateModule that has taken over its module's names."""
