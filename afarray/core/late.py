"""The one way from the Array up to the layers that are built on it."""

from __future__ import annotations

import importlib
from typing import Any


class LateModule:
    """Stands for a module that imports the Array, and so cannot be imported by it."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        value = getattr(importlib.import_module(self._name), attribute)
        setattr(self, attribute, value)
        return value
