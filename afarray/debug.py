"""Looks at values while a traced function runs. Calls happen in the order they were written."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from typing import Any

from afarray.transforms.callbacks import io_callback

__all__ = ["callback", "print"]


def callback(
    callback: Callable[..., Any], *args: Any, ordered: bool = False, **kwargs: Any
) -> None:
    """Call a function for its effect, with NumPy arrays in the place of afarray's."""

    def effect(arguments: Any) -> None:
        callback(*arguments[0], **arguments[1])

    io_callback(effect, None, (args, kwargs), ordered=ordered)


def print(fmt: str, *args: Any, ordered: bool = False, **kwargs: Any) -> None:
    """Print `fmt.format(*args, **kwargs)` each time that this line would run.

    >>> _ = af.lax.fori_loop(0, 2, lambda i, x: af.debug.print("{}: {x}", i, x=x) or 2 * x, 1.5)
    0: 1.5
    1: 3.0
    """
    if not isinstance(fmt, str):
        raise TypeError(f"debug.print takes a format first, such as '{{}}', not {type(fmt)}")
    callback(lambda xs, named: builtins.print(fmt.format(*xs, **named)), args, kwargs)
