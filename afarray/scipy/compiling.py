"""Decides what is compiled even outside `jit`: long functions, and a processor's loops."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from afarray.core.cache import BoundedCache
from afarray.core.device import Device
from afarray.core.trace import tracing
from afarray.numpy.arguments import offers
from afarray.runtime.eager import run_staged
from afarray.runtime.operands import freeze
from afarray.transforms.jit import jit

Result = TypeVar("Result")

_VARIANTS = 256
_ELEMENTS_WORTH_COMPILING = 2**19
_ELEMENTS_PER_CALL = 2**12  # that take as long as a call's steps do on no elements


class _Variant:
    """A function with its options, for operands of one set of shapes."""

    def __init__(self, body: Callable[..., Any], options: dict[str, Any]) -> None:
        self._stepwise = functools.update_wrapper(functools.partial(body, **options), body)
        self._jitted = jit(self._stepwise)
        self._elements = 0

    def __call__(self, *operands: Any) -> Any:
        self._elements += _ELEMENTS_PER_CALL + sum(getattr(x, "size", 0) for x in operands)
        if tracing.trace is None and self._elements < _ELEMENTS_WORTH_COMPILING:
            return run_staged((self._stepwise,), operands)
        return self._jitted(*operands)


def has_loops_in_c(device: Device) -> bool:
    """Tell a processor that takes a user's kernel, in which a plain loop may beat any primitive."""
    return device.capabilities.host_memory and device._driver.fuses and offers("user_kernel")


def compiled(body: Callable[..., Result]) -> Callable[..., Result]:
    """Run a function step by step until it has seen enough elements, and from then on jitted.

    Positional arguments are operands. Keywords are static, and nothing may change them later.
    """
    variants: BoundedCache[_Variant] = BoundedCache(_VARIANTS)

    @functools.wraps(body)
    def call(*operands: Any, **options: Any) -> Any:
        key = (freeze([*options.items()]), *(getattr(x, "shape", ()) for x in operands))
        return variants.obtain(key, lambda: _Variant(body, options))(*operands)

    return call
