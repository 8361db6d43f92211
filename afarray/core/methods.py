"""Lets a higher layer give methods to a class of a lower one, once, as that layer is imported."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

Class = TypeVar("Class", bound=type)


class Methods:
    """A base of Array that is empty at run time. In `methods.pyi` it has what is attached."""

    __slots__ = ()


def attached_to(target: type) -> Callable[[Class], Class]:
    """Copy the members of the decorated class to `target`."""

    def attach(source: Class) -> Class:
        for name, member in vars(source).items():
            if name not in ("__dict__", "__doc__", "__module__", "__weakref__"):
                setattr(target, name, member)
        return source

    return attach
