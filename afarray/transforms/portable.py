"""Has transformed functions describe themselves, so that they can be copied and pickled."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ClassVar, Self, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


class Wrapper:
    """An object that stands in for a function, and pickles as a function would.

    `_kind` and the keys of `_state()` are in stored pickles, so they are a file format.
    """

    _kind: ClassVar[str]

    def _state(self) -> dict[str, Any]:
        raise NotImplementedError

    def _restore(self, state: dict[str, Any]) -> None:
        """Take on a state. In a cycle, its functions may not be complete yet."""
        raise NotImplementedError

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin._restore(self._state())
        return twin


def repeatable(transformation: Function) -> Function:
    """Remember how a public transformation made each closure, which pickle cannot take apart."""

    @functools.wraps(transformation)
    def remembering(*args: Any, **kwargs: Any) -> Any:
        result = transformation(*args, **kwargs)
        result._recipe = transformation.__name__, args, kwargs
        return result

    return cast(Function, remembering)
