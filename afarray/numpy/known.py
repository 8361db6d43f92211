"""Questions about the values of operands, which have an answer only if those are not traced."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from afarray.core.array import ArrayLike
from afarray.core.quiet import quiet
from afarray.core.trace import is_traced, using_trace
from afarray.runtime.operands import as_operand, is_constant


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
