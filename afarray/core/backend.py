"""The kinds of backend, and the ways to name one."""

from __future__ import annotations

from enum import IntFlag

from afarray.core.errors import ErrorCode, UnknownBackendError


class Backend(IntFlag):
    """A kind of backend. The values are ArrayFire's. `==` and `in` also take a name."""

    DEFAULT = 0
    CPU = 1
    CUDA = 2
    OPENCL = 4

    __hash__ = int.__hash__

    def __eq__(self, other: object) -> bool:
        return str(self) == other.lower() if isinstance(other, str) else int.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return str(self) != other.lower() if isinstance(other, str) else int.__ne__(self, other)

    def __contains__(self, other: Backend | str) -> bool:
        return super().__contains__(as_backend(other) if isinstance(other, str) else other)

    def __str__(self) -> str:
        return str(self.name).lower()

    def __format__(self, specification: str) -> str:
        numeric = specification.endswith(tuple("bdoxX"))
        return format(int(self) if numeric else str(self), specification)


def as_backend(value: object) -> Backend:
    """Return the one backend that a flag, or a name in any letter case, stands for."""
    for name, backend in Backend.__members__.items():
        if isinstance(value, str) and value.upper() == name:
            return backend
        if isinstance(value, int) and not isinstance(value, bool) and value == backend:
            return backend
    raise UnknownBackendError(
        ErrorCode.UNAVAILABLE,
        f"{value!r} is not a backend; choose one of 'cuda', 'opencl', 'cpu' and 'default'",
    )
