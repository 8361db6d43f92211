"""Solutions of equations, whose derivatives come from the equation and not from its solver."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from afarray import tree
from afarray.core.array import Array
from afarray.core.graph import Graph
from afarray.core.primitive import primitive
from afarray.core.trace import tracing
from afarray.core.types import ArrayType
from afarray.ops.control import result_types
from afarray.runtime.bind import bind, convert, evaluate
from afarray.transforms.common import operand_leaves, or_zeros, trace_over
from afarray.transforms.custom import custom_jvp
from afarray.transforms.grad import jvp, vjp
from afarray.transforms.jvp import JVP_RULES, Tangents, jvp_flat
from afarray.transforms.transpose import TRANSPOSE_RULES
from afarray.transforms.vmap import BATCH_RULES, vmap

__all__ = ["custom_linear_solve", "custom_root"]

Flat: TypeAlias = Callable[..., list[Array]]


def _closed(
    name: str, functions: Sequence[Flat], types: Sequence[Sequence[ArrayType]]
) -> tuple[list[Flat], list[Array]]:
    """Trace functions. Return all that they close over, and versions that take that first.

    A rule may run after those values' traces have ended, so they must be its operands.
    """
    traced = [trace_over(*pair, name) for pair in zip(functions, types, strict=True)]
    constants = [x for one in traced for x in one.captured]

    def call(number: int, *values: Array) -> list[Array]:
        graph, own, _ = traced[number]
        first = sum(len(one.captured) for one in traced[:number])
        return evaluate(graph, [*values[len(constants) :], *values[first : first + len(own)]])

    return [functools.partial(call, number) for number in range(len(traced))], constants


class _Unknowns:
    """The leaves of the tree that is solved for, and what a solver returns beside such a tree."""

    def __init__(self, model: Any, has_aux: bool) -> None:
        leaves, self._structure = operand_leaves(model)
        self.leaves = [convert(x, x.dtype) for x in leaves]
        self.types = [x._type for x in self.leaves]
        self._has_aux = has_aux

    def flat(self, name: str, function: Callable[..., Any], solves: bool = False) -> Flat:
        """Make a function of such trees one of their leaves. The aux of a solver comes last."""

        def call(*leaves: Array) -> list[Array]:
            count = len(self.types)
            given = (leaves[first : first + count] for first in range(0, len(leaves), count))
            result = function(*map(self._structure.unflatten, given))
            result, aux = result if solves and self._has_aux else (result, None)
            values, structure = operand_leaves(result)
            pairs = list(zip(values, self.types, strict=False))
            if structure != self._structure or any(x.shape != t.shape for x, t in pairs):
                found = structure.unflatten([x._type for x in values])
                wanted = self._structure.unflatten(self.types)
                raise TypeError(f"{name} must return {wanted}, not {found}")
            extras, layout = operand_leaves(aux)
            if name == "solve":
                self._aux = layout
            return [*(convert(x, t.dtype) for x, t in pairs), *extras]

        return call

    def result(self, values: Sequence[Array]) -> Any:
        count = len(self.types)
        solution = self._structure.unflatten(values[:count])
        return (solution, self._aux.unflatten(values[count:])) if self._has_aux else solution


def custom_root(
    f: Callable[[Any], Any],
    initial_guess: Any,
    solve: Callable[..., Any],
    tangent_solve: Callable[..., Any],
    has_aux: bool = False,
) -> Any:
    """Return `solve(f, initial_guess)`, a root of `f`, with derivatives by what `f` closes over.

    `tangent_solve(g, y)` returns the x with `g(x) = y`, where `g` is linear. With `has_aux`,
    `solve` returns a pair, whose second part has no derivative.
    """
    unknowns = _Unknowns(initial_guess, has_aux)
    count, types = len(unknowns.types), unknowns.types

    def correct(root: Any, error: Any) -> Any:
        return tangent_solve(lambda step: jvp(f, (root,), (step,))[1], error)

    functions = [
        unknowns.flat("f", f),
        unknowns.flat("solve", functools.partial(solve, f), solves=True),
        unknowns.flat("tangent_solve", correct),
    ]
    (residual, search, correction), closed = _closed(
        "custom_root", functions, [types, types, types * 2]
    )

    @custom_jvp
    def root(constants: list[Array], guess: list[Array]) -> list[Array]:
        return search(*constants, *guess)

    @root.defjvp
    def root_jvp(primals: Any, tangents: Any) -> tuple[list[Array], list[Array]]:
        results, constants = root(*primals), primals[0]
        errors = jvp(lambda xs: residual(*xs, *results[:count]), [constants], [tangents[0]])[1]
        steps = correction(*constants, *results[:count], *errors)
        return results, [*(-x for x in steps), *(or_zeros(None, x) for x in results[count:])]

    return unknowns.result(root(closed, unknowns.leaves))


class _System(NamedTuple):
    """A linear map, its inverse and their transposes, as functions of `constants` and a vector."""

    constants: int
    multiply: Flat
    solve: Flat
    multiply_transposed: Flat
    solve_transposed: Flat

    def __call__(self, *operands: Array) -> Sequence[Array]:
        graph = trace_over(self.solve, [x._type for x in operands], "custom_linear_solve").graph
        return bind(linear_solve, operands, {"graph": graph, "system": self})


@primitive
def linear_solve(*operands: ArrayType, graph: Graph, system: _System) -> list[ArrayType]:
    """A call of a solver, which is linear in the operands after its constants."""
    return result_types(graph)


@JVP_RULES.define(linear_solve)
def _solve_jvp(
    primals: Sequence[Array], tangents: Tangents, *, graph: Graph, system: _System
) -> Any:
    first, count = system.constants, len(primals) - system.constants
    results = bind(linear_solve, primals, {"graph": graph, "system": system})
    constants, solution = primals[:first], results[:count]
    changes = jvp_flat(lambda *xs: system.multiply(*xs, *solution), constants, tangents[:first])[1]
    sides = [or_zeros(*pair) for pair in zip(tangents[first:], solution, strict=True)]
    sides = [b if change is None else b - change for b, change in zip(sides, changes, strict=True)]
    return results, [*system(*constants, *sides)[:count], *[None] * (len(results) - count)]


@TRANSPOSE_RULES.define(linear_solve)
def _solve_transpose(cotangents: Tangents, operands: Any, *, graph: Graph, system: _System) -> Any:
    first, types = system.constants, result_types(graph)[: len(operands) - system.constants]
    sides = [or_zeros(*pair) for pair in zip(cotangents, types, strict=False)]
    transposed = _System(first, *system[3:], *system[1:3])
    return [*[None] * first, *transposed(*operands[:first], *sides)[: len(sides)]]


@BATCH_RULES.define(linear_solve)
def _solve_batch(trace: Any, operands: Any, batched: Any, *, graph: Graph, system: _System) -> Any:
    first = system.constants
    sides = trace.stacked(operands[first:], batched[first:])
    axes = (*(0 if flag else None for flag in batched[:first]), *[0] * len(sides))
    mapped = _System(first, *(vmap(function, axes) for function in system[1:]))
    return mapped(*operands[:first], *sides), [True] * len(graph.outputs)


def custom_linear_solve(
    matvec: Callable[[Any], Any],
    b: Any,
    solve: Callable[..., Any],
    transpose_solve: Callable[..., Any] | None = None,
    symmetric: bool = False,
    has_aux: bool = False,
) -> Any:
    """Return `solve(matvec, b)`, the x with `matvec(x) = b`. Its derivatives are more such solves.

    Reverse mode calls `transpose_solve` with the transpose of `matvec`, or `solve` if that is
    `symmetric`. With `has_aux` both return a pair, whose second part has no derivative.
    """
    unknowns = _Unknowns(b, has_aux)
    transpose_solve = transpose_solve or (solve if symmetric else None)

    def vecmat(y: Any) -> Any:
        if symmetric:
            return matvec(y)
        return vjp(matvec, tree.map(lambda x: or_zeros(None, x), y))[1](y)[0]

    functions = [
        unknowns.flat("matvec", matvec),
        unknowns.flat("solve", functools.partial(solve, matvec), solves=True),
    ]
    if transpose_solve:
        functions += [
            unknowns.flat("matvec", vecmat),
            unknowns.flat("transpose_solve", functools.partial(transpose_solve, vecmat), True),
        ]
    functions, constants = _closed(
        "custom_linear_solve", functions, [unknowns.types] * len(functions)
    )
    system = _System(len(constants), *[*functions, _no_transpose, _no_transpose][:4])
    run = system.solve if tracing.trace is None else system
    return unknowns.result(run(*constants, *unknowns.leaves))


def _no_transpose(*_: Array) -> list[Array]:
    raise TypeError("grad of custom_linear_solve needs a transpose_solve, or symmetric=True")
