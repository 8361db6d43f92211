"""Functions whose derivatives users define, or ask to have recomputed."""

from __future__ import annotations

import functools
import inspect
import operator
import types
from collections.abc import Callable, Sequence
from typing import Any, Self, cast

import optree

from afarray.core.array import Array
from afarray.core.pytree import NAMESPACE, Partial, flatten
from afarray.core.trace import tracing
from afarray.ops import control
from afarray.runtime.bind import bind, evaluate
from afarray.runtime.transfer import without_numpy
from afarray.transforms.common import (
    FlatFunction,
    is_inexact,
    operand_leaves,
    or_zeros,
    spread,
    trace_over,
)
from afarray.transforms.grad import matching_tangents
from afarray.transforms.jvp import Tangents
from afarray.transforms.portable import Function, Wrapper, repeatable


def _merged(fixed: dict[int, Any], others: Sequence[Any]) -> list[Any]:
    arguments = list(others)
    for position, value in fixed.items():
        arguments.insert(position, value)
    return arguments


def _set_aside(
    args: Sequence[Any], numbers: Sequence[int]
) -> tuple[dict[int, Any], tuple[Any, ...]]:
    fixed = {n: x for n, x in enumerate(args) if n in numbers or n - len(args) in numbers}
    return fixed, tuple(x for n, x in enumerate(args) if n not in fixed)


def _positions(fun: Callable[..., Any], names: Sequence[str]) -> list[int]:
    parameters = list(inspect.signature(fun).parameters) if names else []
    if unknown := set(names) - set(parameters):
        raise ValueError(f"{fun} has no parameter {unknown.pop()!r}")
    return list(map(parameters.index, names))


class _CustomDerivative(Wrapper):
    _rule_names: tuple[str, ...]

    def __init__(
        self,
        fun: Callable[..., Any],
        nondiff_argnums: Sequence[int] = (),
        nondiff_argnames: Sequence[str] = (),
    ) -> None:
        functools.update_wrapper(self, fun, updated=())
        self.fun = fun
        self.nondiff_argnums = (*nondiff_argnums, *_positions(fun, nondiff_argnames))

    def _state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("fun", "nondiff_argnums", *self._rule_names)}

    def _restore(self, state: dict[str, Any]) -> None:
        functools.update_wrapper(self, state["fun"], updated=())
        vars(self).update(state)

    def _rule(
        self,
        flat: FlatFunction,
        fixed: dict[int, Any],
        layout: Any,
        primals: Any,
        tangents: Tangents,
    ) -> tuple[list[Array], Tangents]:
        raise NotImplementedError

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if tracing.trace is None:
            return without_numpy(self.fun(*args, **kwargs))
        bound = inspect.signature(self.fun).bind(*args, **kwargs)
        bound.apply_defaults()
        if bound.kwargs:
            raise TypeError("a function with a custom derivative takes no keyword-only arguments")
        fixed, varied = _set_aside(bound.args, self.nondiff_argnums)
        operands, layout = operand_leaves(varied)
        flat = FlatFunction(lambda *others: self.fun(*_merged(fixed, others)), layout)
        rule = functools.partial(self._rule, flat, fixed, layout)
        results = bind(control.custom, operands, {"function": flat, "rule": rule, "graph": None})
        return flat.structure.unflatten(results)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def _undefined(self, method: str) -> AttributeError:
        return AttributeError(f"{self.fun} has no derivative yet; give it one with .{method}")


class custom_jvp(_CustomDerivative):
    """Give a function a forward-mode rule, from which its reverse mode follows.

    >>> @af.custom_jvp
    ... def rounded(x):
    ...     return xp.round(x)
    >>> _ = rounded.defjvp(lambda primals, tangents: (rounded(*primals), tangents[0]))
    >>> float(af.grad(rounded)(1.3))
    1.0
    """

    _kind, _rule_names = "custom_jvp", ("jvp",)
    jvp: Callable[..., Any] | None = None

    def defjvp(self, jvp: Callable[..., Any]) -> Callable[..., Any]:
        """Set `jvp(*nondiff_args, primals, tangents)`, which returns a result and its tangent."""
        self.jvp = jvp
        return jvp

    def defjvps(self, *jvps: Callable[..., Any] | None) -> Self:
        """Set a rule `(tangent, result, *primals)` for each argument, or None for no dependence."""

        def jvp(primals: Any, tangents: Any) -> tuple[Any, Any]:
            result = self(*primals)
            pairs = zip(jvps, tangents, strict=True)
            parts = [rule(tangent, result, *primals) for rule, tangent in pairs if rule]
            zero = optree.tree_map(lambda x: or_zeros(None, x), result, namespace=NAMESPACE)
            return result, optree.tree_map(lambda *xs: sum(xs), zero, *parts, namespace=NAMESPACE)

        if self.nondiff_argnums:
            raise TypeError("defjvps cannot be used with nondiff_argnums; use defjvp")
        self.jvp = jvp
        return self

    def _rule(
        self,
        flat: FlatFunction,
        fixed: dict[int, Any],
        layout: Any,
        primals: Any,
        tangents: Tangents,
    ) -> tuple[list[Array], Tangents]:
        if self.jvp is None:
            raise self._undefined("defjvp")
        whole = [or_zeros(*pair) for pair in zip(tangents, primals, strict=True)]
        result, slope = self.jvp(
            *fixed.values(), layout.unflatten(primals), layout.unflatten(whole)
        )
        results, flat.structure = operand_leaves(result)
        return results, matching_tangents(slope, results, flat.structure, "a rule's tangents")


class custom_vjp(_CustomDerivative):
    """Give a function a reverse-mode rule. It then has no forward mode."""

    _kind, _rule_names = "custom_vjp", ("fwd", "bwd")
    fwd: Callable[..., Any] | None = None
    bwd: Callable[..., Any] | None = None

    def defvjp(self, fwd: Callable[..., Any], bwd: Callable[..., Any]) -> None:
        """Set the two halves of the rule.

        `fwd(*args)` returns the result and residuals. `bwd(*nondiff_args, residuals, cotangent)`
        returns a tuple with a cotangent, or None, for each other argument.
        """
        self.fwd, self.bwd = fwd, bwd

    def _rule(
        self,
        flat: FlatFunction,
        fixed: dict[int, Any],
        layout: Any,
        primals: Any,
        tangents: Tangents,
    ) -> tuple[list[Array], Tangents]:
        if self.fwd is None or self.bwd is None:
            raise self._undefined("defvjp")
        bwd, arguments = self.bwd, layout.unflatten(primals)
        result, kept = self.fwd(*_merged(fixed, arguments))
        results, structure = operand_leaves(result)
        residuals, kept_structure = operand_leaves(kept)
        flat.structure = structure
        varied = [is_inexact(x) for x in results]

        def backward(residuals: Sequence[Array], cotangents: Sequence[Array]) -> list[Array]:
            whole = [
                or_zeros(*pair) for pair in zip(spread(varied, cotangents), results, strict=True)
            ]
            pulled = bwd(
                *fixed.values(), kept_structure.unflatten(residuals), structure.unflatten(whole)
            )
            if not isinstance(pulled, tuple | list) or len(pulled) != len(arguments):
                raise TypeError(
                    f"the backward rule must return a tuple of {len(arguments)} cotangent(s)"
                )
            parts: list[Array | None] = []
            for part, argument in zip(pulled, arguments, strict=True):
                leaves, inner = flatten(argument)
                zero = [None] * len(leaves)
                parts += (
                    zero if part is None else matching_tangents(part, leaves, inner, "cotangents")
                )
            triples = zip(parts, primals, tangents, strict=True)
            return [or_zeros(part, x) for part, x, tangent in triples if tangent is not None]

        types_ = tuple(x._type for x in results if is_inexact(x))
        params = {"backward": backward, "residuals": len(residuals), "results": types_}
        operands = [*residuals, *(tangent for tangent in tangents if tangent is not None)]
        return results, spread(varied, bind(control.custom_linear, operands, params))


def custom_gradient(fun: Callable[..., Any]) -> custom_vjp:
    """Make a `custom_vjp` of a function that returns its result and a function of the cotangent."""

    def forward(*args: Any) -> tuple[Any, Partial]:
        result, rule = fun(*args)
        results, structure = operand_leaves(result)
        types_ = [x._type for x in results]
        staged = trace_over(lambda *xs: rule(structure.unflatten(xs)), types_, "custom_gradient")

        def pull_back(captured: Sequence[Array], cotangent: Any) -> Any:
            parts = evaluate(staged.graph, [*flatten(cotangent)[0], *captured])
            return flatten(args)[1].unflatten(parts)

        return result, Partial(pull_back, staged.captured)

    function = custom_vjp(lambda *args: fun(*args)[0])
    function.defvjp(forward, operator.call)
    return function


@repeatable
def checkpoint(
    fun: Function, *, prevent_cse: bool = True, static_argnums: int | Sequence[int] = ()
) -> Function:
    """Make `grad` recompute the inner values of `fun` instead of keeping them: time for memory.

    `prevent_cse=False` would allow the compiler to keep them after all, which it never does.
    """
    numbers = (static_argnums,) if isinstance(static_argnums, int) else tuple(static_argnums)

    @functools.wraps(fun, updated=())
    def recomputed(*args: Any, **kwargs: Any) -> Any:
        if tracing.trace is None:
            return without_numpy(fun(*args, **kwargs))
        fixed, varied = _set_aside(args, numbers)
        operands, layout = operand_leaves((varied, kwargs))

        def function(*leaves: Array) -> Any:
            others, named = layout.unflatten(leaves)
            return fun(*_merged(fixed, others), **named)

        graph, captured, structure = trace_over(function, [x._type for x in operands], "checkpoint")
        return structure.unflatten(
            bind(control.checkpoint, [*operands, *captured], {"graph": graph})
        )

    return cast(Function, recomputed)
