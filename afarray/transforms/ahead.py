"""What `jitted.lower(*args)` gives, with which a program compiles before its first call."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from afarray.core.graph import Graph


@dataclass(frozen=True)
class Lowering:
    """A jitted function, with the types of its arguments and the values of the static ones."""

    _function: Callable[..., Any]
    _static: Mapping[int | str, Any]
    _graph: Callable[[], Graph]
    _build: Callable[[], object]

    def as_text(self) -> str:
        """Return its graph."""
        return str(self._graph())

    def compile(self) -> Callable[..., Any]:
        """Build its kernels, and return it as a function of the arguments that are not static."""
        self._build()
        named = {name: x for name, x in self._static.items() if isinstance(name, str)}

        def compiled(*args: Any, **kwargs: Any) -> Any:
            positional = list(args)
            for place in sorted(x for x in self._static if isinstance(x, int)):
                positional.insert(place, self._static[place])
            return self._function(*positional, **named, **kwargs)

        return compiled if self._static else self._function
