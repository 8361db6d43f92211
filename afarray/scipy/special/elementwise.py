"""Turns a formula into an elementwise function with SciPy's dtypes and with derivatives."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, cast

from afarray.core.array import Array
from afarray.numpy.promotion import broadcast_all, promote_inexact, widen_half
from afarray.ops import control
from afarray.runtime.bind import bind, convert, filled
from afarray.runtime.eager import Function, staged
from afarray.transforms.common import or_zeros
from afarray.transforms.jvp import Tangents, jvp_flat

Formula = Callable[..., Array]


def real_operands(name: str, *operands: Array) -> list[Array]:
    """Promote and broadcast the operands of a function that takes only real numbers."""
    if any(x.dtype.kind == "c" for x in operands):
        raise TypeError(f"complex numbers are not supported in {name}")
    return broadcast_all(promote_inexact(*operands))


def elementwise(*slopes: Formula | None, analytic: bool = False) -> Callable[[Function], Function]:
    """Stage a formula, whose operands come in one shape and in at least single precision.

    `slopes` are its partial derivatives, as functions of the operands. Those left out come from
    forward mode, even under `grad`. So a branch that `where` discards may hold NaN, and a loop
    keeps none of its steps. Only an `analytic` function takes complex numbers.
    """

    def decorate(formula: Function) -> Function:
        signature, function = inspect.signature(formula), _differentiable(formula, slopes)

        @functools.wraps(formula)
        def call(*args: Array, **kwargs: Array) -> Array:
            given = signature.bind(*args, **kwargs).args
            operands = (
                promote_inexact(*given) if analytic else real_operands(formula.__name__, *given)
            )
            result = function(*(widen_half(convert(x, x.dtype)) for x in operands))
            return convert(result, operands[0].dtype, all(x.weak_type for x in given))

        return cast(Function, staged(*signature.parameters, keep_weak=True)(call))

    return decorate


def _differentiable(formula: Formula, slopes: Sequence[Formula | None] = ()) -> Formula:
    def forward(position: int, *operands: Array) -> Array:
        unit = filled(1, operands[0].shape, operands[0].dtype)
        tangents = [unit if number == position else None for number in range(len(operands))]
        return or_zeros(jvp_flat(lambda *xs: [formula(*xs)], operands, tangents)[1][0], unit)

    def rule(primals: Sequence[Array], tangents: Tangents) -> Any:
        given = dict(enumerate(slopes))
        first, *others = (
            tangent * (given.get(n) or _differentiable(functools.partial(forward, n)))(*primals)
            for n, tangent in enumerate(tangents)
            if tangent is not None
        )
        return [apply(*primals)], [sum(others, first)]

    def apply(*operands: Array) -> Array:
        params = {"function": lambda *xs: [formula(*xs)], "rule": rule, "graph": None}
        return bind(control.custom, operands, params)[0]

    return apply
