"""The two kinds of Array that hold no device buffer: host constants and tracers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from afarray.core.array import Array
from afarray.core.errors import TracerError
from afarray.core.late import LateModule
from afarray.core.location import user_line
from afarray.core.trace import is_running

if TYPE_CHECKING:
    from afarray.core.device import Device
    from afarray.dispatch import active as _active
else:
    _active = LateModule("afarray.dispatch.active")


class Constant(Array):
    """Host data on its way into a computation. It belongs to no library, so any may use it.

    `_data` is a NumPy array or scalar. A weak constant keeps its Python scalar, so that it is
    rounded only once, to the dtype it meets.
    """

    __slots__ = ()
    _is_placed = False

    @property
    def device(self) -> Device:
        return _active.current_device()

    def _to_host(self) -> np.ndarray:
        return np.asarray(self._data, self.dtype)


class Tracer(Array):
    """An array inside a transformation. `_owner` is its trace; `_data` is the trace's."""

    __slots__ = ()
    _is_placed = False

    @property
    def device(self) -> Device:
        return self._owner.device

    def _to_host(self) -> NoReturn:
        self.check_alive()
        raise TracerError(
            f"{user_line()}: the value of a traced {self._type} is not known while "
            f"{self._owner.name} traces the function, so it cannot decide a Python `if` or "
            "`while`, give a shape or become a NumPy array. Use xp.where, lax.cond or "
            "lax.while_loop, or make the argument it comes from static with static_argnums"
        )

    def check_alive(self) -> None:
        if not is_running(self._owner):
            raise TracerError(
                f"{user_line()}: a traced {self._type} escaped from {self._owner.name}, called at "
                f"{self._owner.origin}. It was kept in a global, an attribute or another thread, "
                "and used outside the traced function. Return it from the function instead"
            )

    def __reduce__(self) -> Any:
        self._to_host()

    def __repr__(self) -> str:
        return f"Traced({self._type})"

    __str__ = __repr__


class Donated(Array):
    """What an Array turns into once a jitted function has been given its buffer."""

    __slots__ = ()
    _is_placed = False

    def _to_host(self) -> NoReturn:
        raise RuntimeError(
            f"this {self._type} array was donated to a jitted function and has no values any "
            "more; use the function's result, or leave the argument out of donate_argnums"
        )

    def __repr__(self) -> str:
        return f"Donated({self._type})"

    __str__ = __repr__
