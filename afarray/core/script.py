"""Builds straight-line Python functions, so that a cached plan pays for no interpreter loop."""

from __future__ import annotations

import contextvars
import functools
from collections.abc import Callable, Iterable, Sequence
from types import CodeType
from typing import Any

from afarray.core.errors import AfError, OutOfMemoryError
from afarray.core.out_of_memory import as_error_101, try_again
from afarray.core.quiet import quiet


class Script:
    """A function under construction. Its source holds only names made here, never a value."""

    def __init__(self, parameter_count: int) -> None:
        self.parameters = [f"p{number}" for number in range(parameter_count)]
        self._lines: list[str] = []
        self._results: list[str] = []
        self._context = ""
        self._commits = False
        self._globals: dict[str, Any] = {}

    def constant(self, value: object) -> str:
        name = f"c{len(self._globals)}"
        self._globals[name] = value
        return name

    def call(self, function: Callable[..., Any], *arguments: str) -> str:
        """Add a call, and return the name of its result."""
        name = f"v{len(self._lines)}"
        self._results.append(name)
        self._lines.append(f"{name} = {self.constant(function)}({', '.join(arguments)})")
        return name

    def call_many(self, count: int, function: Callable[..., Any], *arguments: str) -> list[str]:
        """Add a call that returns a sequence, and return a name for each of its items."""
        names = [f"v{len(self._lines)}_{number}" for number in range(count)]
        self._results += names
        call = f"{self.constant(function)}({', '.join(arguments)})"
        self._lines.append(f"[{', '.join(names)}] = {call}")
        return names

    def add(self, statement: str) -> None:
        self._lines.append(statement)

    def quietly(self, function: Callable[..., Any], *arguments: str) -> list[Any]:
        """Return what to pass to `call`, so that NumPy gives no floating-point warning."""
        self._context = self._context or self.call(quiet)
        return [contextvars.Context.run, self._context, self.constant(function), *arguments]

    def release(self, names: Iterable[str]) -> None:
        """Drop the results among `names`, so that their memory is free for the next call."""
        self._lines.extend(f"del {name}" for name in names if name.startswith("v"))

    def commit(self) -> None:
        """Mark where an input begins to change. From here on the function cannot start again."""
        self._commits = True
        self._lines.append("committed = True")

    def finish(self, results: Sequence[str], retries: bool = False) -> Callable[..., Any]:
        """Return the function, which gives a tuple of `results`."""
        return self.function(f"({''.join(f'{name}, ' for name in results)})", retries)

    def function(self, result: str, retries: bool = False) -> Callable[..., Any]:
        """Return the function, which gives `result`.

        One that `retries` starts again if the host runs out of memory, as `with_retry` does.
        """
        parameters = ", ".join(self.parameters)
        lines = [*self._lines, f"return {result}"]
        if retries:
            spoiled = f"raise {self.constant(_after_overwriting)}(error) from None"
            lines = [
                *["committed = False"] * self._commits,
                "try:",
                *(f"    {line}" for line in lines),
                "except MemoryError as error:",
                f"    {' = '.join([*self._results, '_'])} = None",  # a traceback may be kept long
                *[f"    if committed: {spoiled}"] * self._commits,
                f"    if not retry or isinstance(error, {self.constant(AfError)}): raise",
                f"return retry({parameters})",
            ]
        code = _compile(f"def run({parameters}):\n    " + "\n    ".join(lines))

        def define(retry: Callable[..., Any] | None) -> Callable[..., Any]:
            names = {**self._globals, "retry": retry}
            exec(code, names)
            return names.pop("run")

        return define(functools.partial(try_again, define(None)) if retries else None)


def _after_overwriting(error: MemoryError) -> OutOfMemoryError:
    failure = as_error_101(error)
    failure._overwrote = True
    return failure


@functools.lru_cache(maxsize=512)
def _compile(source: str) -> CodeType:
    return compile(source, "<afarray plan>", "exec")
