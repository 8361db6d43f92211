"""Questions about the values of operands, which have an answer only if those are not traced."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.core.quiet import quiet
from afarray.core.trace import is_traced, using_trace
from afarray.dispatch.active import check_owner
from afarray.runtime.operands import as_operand, is_constant

Answer = TypeVar("Answer")


def known_anywhere(test: Callable[..., Any], *values: ArrayLike) -> bool:
    """Tell whether `test(*values)` is known to hold for some element.

    Host data is tested where it is, sparing the wait for a device, so `test` must use only the
    operators and methods that Arrays share with NumPy's.
    """
    operands = [as_operand(value) for value in values]
    if any(is_traced(x) for x in operands):
        return False
    if all(is_constant(x) for x in operands):
        return bool(quiet().run(test, *map(np.asarray, operands)).any())
    with using_trace(None):
        return bool(test(*operands).any())


def remembered(question: Callable[[Array], Answer], x: Array) -> Answer:
    """Ask about an array on a device. Its storage keeps the answer, for a loop that asks again."""
    check_owner(x.device, None)
    buffer, type_, answer = getattr(x._state, "answers", {}).get(question, (None, None, None))
    if buffer is not x._buffer or type_ is not x._type:
        with using_trace(None):
            answer = question(x)
        buffer = x._computed()
        x._own_storage().answers[question] = buffer, x._type, answer
    return answer
