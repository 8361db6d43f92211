"""Batching rules of calls, loops, branches and custom derivatives."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from afarray.core.array import Array
from afarray.core.graph import Graph
from afarray.core.primitive import Primitive
from afarray.ops import control
from afarray.runtime.bind import bind, call_custom, evaluate, move_axis
from afarray.runtime.staging import Staged
from afarray.transforms.common import (
    derived,
    input_types,
    is_inexact,
    presence,
    present,
    spread,
    trace_over,
)
from afarray.transforms.control import fori_loop, loop_while, scan, stop_gradient, switch
from afarray.transforms.rules.algebra import choose, with_trailing_axes
from afarray.transforms.rules.batching import Flags
from afarray.transforms.rules.jvp_control import settle
from afarray.transforms.vmap import BATCH_RULES, BatchTrace

Operands = Sequence[Array]

_SMALL_STATE = 1024  # elements of an example, beyond which a step takes longer than asking all


def _run(trace: BatchTrace, graph: Graph, values: Operands, batched: Flags) -> Any:
    return trace.run(lambda *examples: evaluate(graph, examples), values, batched)


def _batched_graph(trace: BatchTrace, graph: Graph, batched: Flags) -> tuple[Staged, list[bool]]:
    """Return a graph over whole batches, and which of its results are batched."""

    def derive() -> tuple[Staged, list[bool]]:
        flags: list[bool] = []

        def function(*values: Array) -> Any:
            results, flags[:] = _run(trace, graph, values, batched)
            return results

        pairs = zip(input_types(graph), batched, strict=True)
        types = [t.with_shape((trace.size, *t.shape)) if flag else t for t, flag in pairs]
        return trace_over(function, types, "vmap"), flags

    return derived(graph, ("batched", trace.size, *batched), derive)


def _batched_where(
    trace: BatchTrace, wanted: Flags, values: Operands, batched: Flags
) -> list[Array]:
    """Give the mapped axis to the values that should have it, for as many as `wanted` has."""
    triples = zip(values, batched, wanted, strict=False)
    return [trace.stacked([x], [flag or not want])[0] for x, flag, want in triples]


def _call(
    primitive: Primitive,
    trace: BatchTrace,
    operands: Operands,
    batched: Flags,
    *,
    graph: Graph,
    **params: Any,
) -> Any:
    staged, flags = _batched_graph(trace, graph, batched)
    return bind(primitive, operands, {"graph": staged.graph, **params}), flags


for _primitive in (control.call, control.checkpoint):
    BATCH_RULES[_primitive] = functools.partial(_call, _primitive)


@BATCH_RULES.define(control.scan)
def _scan(
    trace: BatchTrace,
    operands: Operands,
    batched: Flags,
    *,
    body: Graph,
    carries: int,
    scanned: int,
    **along: Any,
) -> Any:
    flags = settle(batched, carries, lambda flags: _batched_graph(trace, body, flags)[1])
    end, stacked_flags = carries + scanned, _batched_graph(trace, body, flags)[1][carries:]

    def exchanged(values: Operands, where: Flags) -> list[Array]:
        return [move_axis(x, 0, 1) if flag else x for x, flag in zip(values, where, strict=True)]

    def step(state: Operands, rows: Operands) -> Any:
        results, after = _run(trace, body, [*state, *rows, *operands[end:]], flags)
        return _batched_where(trace, flags[:carries], results, after), results[carries:]

    first = _batched_where(trace, flags[:carries], operands, batched)
    last, stacked = scan(step, first, exchanged(operands[carries:end], flags[carries:end]), **along)
    return [*last, *exchanged(stacked, stacked_flags)], [*flags[:carries], *stacked_flags]


@BATCH_RULES.define(control.while_)
def _while(
    trace: BatchTrace,
    operands: Operands,
    batched: Flags,
    *,
    test: Graph,
    body: Graph,
    carries: int,
    counted: bool,
) -> Any:
    """If examples stop at different iterations, all run to the last, and some keep their state."""
    flags = settle(batched, carries, lambda flags: _batched_graph(trace, body, flags)[1])
    (uneven,) = _batched_graph(trace, test, flags)[1]
    if uneven:
        flags = (*[True] * carries, *flags[carries:])

    def going(state: Operands) -> Array:
        return _run(trace, test, [*state, *operands[carries:]], flags)[0][0]

    def step(state: Operands) -> list[Array]:
        results = _batched_where(
            trace, flags, *_run(trace, body, [*state, *operands[carries:]], flags)
        )
        if not uneven:
            return results
        mask, pairs = going(state), zip(results, state, strict=True)
        return [choose(with_trailing_axes(mask, new.ndim), new, old) for new, old in pairs]

    first = _batched_where(trace, flags[:carries], operands, batched)
    if uneven and sum(x.size for x in first) <= _SMALL_STATE * trace.size and _ends(body, test):
        return _in_runs(going, step, first), flags[:carries]
    last = loop_while(lambda state: going(state).any(), step, first, counted and not uneven)
    return last, flags[:carries]


def _in_runs(going: Callable[..., Array], step: Callable[..., Any], first: Operands) -> Operands:
    """Ask only now and then whether any example goes on, which makes all wait for one another.

    A step changes nothing once all have stopped. The runs grow with the steps taken, so that such
    steps are at most a quarter of the others.
    """

    def run(state: Any) -> Any:
        taken, values = state
        end = taken + taken // 4 + 1
        return end, fori_loop(taken, end, lambda _, values: step(values), values)

    return loop_while(lambda state: going(state[1]).any(), run, (0, first), counted=False)[1]


def _ends(*graphs: Graph) -> bool:
    """Tell graphs with no while loop in them, which end whatever their inputs are."""
    nodes = [node for graph in graphs for node in graph.nodes]
    values = (
        x for node in nodes for x in (*node.params.values(), *node.params.get("branches", ()))
    )
    inner = [x for x in values if isinstance(x, Graph)]
    return all(node.primitive is not control.while_ for node in nodes) and all(map(_ends, inner))


@BATCH_RULES.define(control.cond)
def _cond(
    trace: BatchTrace, operands: Operands, batched: Flags, *, branches: Sequence[Graph]
) -> Any:
    if batched[0]:
        return trace.run(functools.partial(_all_branches, branches), operands, batched)
    each = [_batched_graph(trace, graph, batched[1:])[1] for graph in branches]
    flags = list(map(any, zip(*each, strict=True)))

    def branch(graph: Graph) -> list[Array]:
        return _batched_where(trace, flags, *_run(trace, graph, operands[1:], batched[1:]))

    return switch(operands[0], [functools.partial(branch, graph) for graph in branches]), flags


def _all_branches(branches: Sequence[Graph], index: Array, *operands: Array) -> list[Array]:
    """Run every branch and select. One that is not chosen must not leak a NaN into a gradient."""
    chosen: list[Array] = []
    for number, graph in enumerate(branches):
        taken = index == number
        guarded = [choose(taken, x, stop_gradient(x)) if is_inexact(x) else x for x in operands]
        results = evaluate(graph, guarded)
        pairs = zip(results, chosen or results, strict=True)
        chosen = [choose(taken, new, old) for new, old in pairs]
    return chosen


@BATCH_RULES.define(control.custom)
def _custom(
    trace: BatchTrace, operands: Operands, batched: Flags, *, rule: Any, **call: Any
) -> Any:
    """The function and its rule must agree on which results are batched.

    With a batched operand all are. With none, whichever runs first decides, by what it closes over.
    """
    wanted: list[bool] = []

    def agreed(results: Operands, flags: Flags, used: Flags = ()) -> list[Array]:
        """Conform the results, which the tangents of the `used` ones follow."""
        if not wanted:
            wanted.extend(flag or any(batched) for flag in flags[: len(used) or len(flags)])
        expected = [*wanted, *itertools.compress(wanted, used)]
        if any(flag > want for flag, want in zip(flags, expected, strict=True)):
            raise TypeError("a custom rule closes over a mapped value; pass it as an argument")
        return _batched_where(trace, expected, results, flags)

    def batched_function(*values: Array) -> list[Array]:
        return agreed(*trace.run(functools.partial(call_custom, call), values, batched))

    def batched_rule(primals: Operands, tangents: Sequence[Array | None]) -> Any:
        varied, count = presence(tangents), len(primals)
        nonzero: list[bool] = []

        def flat_rule(*values: Array) -> list[Array]:
            results, slopes = rule(values[:count], spread(varied, values[count:]))
            nonzero[:] = presence(slopes)
            return [*results, *present(slopes)]

        flags = [*batched, *(flag for flag, used in zip(batched, varied, strict=True) if used)]
        results = agreed(*trace.run(flat_rule, [*primals, *present(tangents)], flags), nonzero)
        return results[: len(nonzero)], spread(nonzero, results[len(nonzero) :])

    params = {"function": batched_function, "rule": batched_rule, "graph": None}
    return bind(control.custom, operands, params), wanted


@BATCH_RULES.define(control.custom_linear)
def _custom_linear(
    trace: BatchTrace,
    operands: Operands,
    batched: Flags,
    *,
    backward: Any,
    residuals: int,
    results: Any,
    graph: Graph | None = None,
) -> Any:
    def batched_backward(kept: Operands, cotangents: Operands) -> list[Array]:
        flags = [*batched[:residuals], *[True] * len(cotangents)]
        pulled = trace.run(
            lambda *xs: backward(xs[:residuals], xs[residuals:]), [*kept, *cotangents], flags
        )
        pairs = zip(trace.stacked(*pulled), batched[residuals:], strict=True)
        return [x if flag else x.sum(axis=0) for x, flag in pairs]

    types = tuple(t.with_shape((trace.size, *t.shape)) for t in results)
    params = {"backward": batched_backward, "residuals": residuals, "results": types}
    if graph:

        def forward(*xs: Array) -> Any:
            return trace.stacked(*trace.run(lambda *ys: evaluate(graph, ys), xs, batched))

        params["graph"] = trace_over(forward, [x._type for x in operands], "vmap").graph
    return bind(control.custom_linear, operands, params), [True] * len(types)
