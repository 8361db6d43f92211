"""Derivatives of calls, loops and branches.

Where tangents are computed, each rule makes one loop or branch of primals and tangents together.
Where they are recorded for `grad`, it makes two: a forward one that keeps residuals, and a linear
one that can be transposed.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from afarray.compiler.graphs.simplify import Simplifier
from afarray.core.array import Array
from afarray.core.graph import Atom, Graph, dependents, rewrite, with_outputs
from afarray.core.location import user_line
from afarray.core.primitive import Primitive
from afarray.core.types import ArrayType
from afarray.ops import control
from afarray.runtime.bind import apply, bind, evaluate
from afarray.transforms.common import (
    derived,
    input_types,
    or_zeros,
    presence,
    present,
    spread,
    trace_over,
    zeros,
)
from afarray.transforms.control import loop_while, scan, switch
from afarray.transforms.jvp import (
    JVP_RULES,
    SplitGraph,
    Tangents,
    is_recorded,
    jvp_graph,
    split_graph,
)
from afarray.transforms.rules.residuals import cheapest_cut


@JVP_RULES.define(control.custom)
def _custom(primals: Sequence[Array], tangents: Tangents, *, rule: Any, **_: Any) -> Any:
    return rule(primals, tangents)


def _tangent_types(graph: Graph, varied: Sequence[bool]) -> list[ArrayType]:
    return list(itertools.compress(input_types(graph), varied))


def _call_derived(
    primitive: Primitive,
    graph: Graph,
    key: tuple[Any, ...],
    function: Callable[..., Any],
    operands: Sequence[Array],
    **params: Any,
) -> Any:
    """Call a function of `operands` as a graph, which is traced once for each `graph` and key."""
    types = tuple(x._type for x in operands)
    staged = derived(graph, (*key, types), lambda: trace_over(function, types, "a derivative"))
    return staged.structure.unflatten(bind(primitive, operands, {"graph": staged.graph, **params}))


def _fused_call(
    primitive: Primitive, graph: Graph, primals: Sequence[Array], tangents: Tangents
) -> Any:
    varied, count = presence(tangents), len(primals)

    def both(*values: Array) -> Any:
        return jvp_graph(graph, values[:count], spread(varied, values[count:]))

    return _call_derived(primitive, graph, ("jvp", varied), both, [*primals, *present(tangents)])


def _kept(split: SplitGraph) -> list[Atom]:
    """List the residuals that are not simply the graph's inputs."""
    inputs = set(split.forward.inputs)
    return [atom for atom in split.residuals if atom not in inputs]


def _residuals(split: SplitGraph, primals: Sequence[Array], kept: Sequence[Array]) -> list[Array]:
    given: dict[Atom, Array] = dict(zip(split.forward.inputs, primals, strict=True))
    rest = iter(kept)
    return [given[atom] if atom in given else next(rest) for atom in split.residuals]


def _keeping(split: SplitGraph, residuals: Sequence[Atom]) -> Graph:
    """Return the forward graph with only these residuals after its results."""
    return with_outputs(
        split.forward,
        [*split.forward.outputs[: len(split.linear.nonzero)], *residuals],
        effects=True,
    )


@JVP_RULES.define(control.call)
def _call(primals: Sequence[Array], tangents: Tangents, *, graph: Graph, **_: Any) -> Any:
    if not is_recorded(tangents):
        return _fused_call(control.call, graph, primals, tangents)
    varied, count = presence(tangents), len(graph.outputs)
    split = split_graph(graph, varied)
    forward = derived(graph, ("forward", varied), lambda: _keeping(split, _kept(split)))
    results = bind(control.call, primals, {"graph": forward})
    residuals = _residuals(split, primals, results[count:])

    def linear(*values: Array) -> Any:
        return split.tangents(values[: len(residuals)], values[len(residuals) :])

    operands = [*residuals, *present(tangents)]
    slopes = _call_derived(control.call, graph, ("linear", varied), linear, operands, linear=True)
    return results[:count], slopes


@JVP_RULES.define(control.checkpoint)
def _checkpoint(primals: Sequence[Array], tangents: Tangents, *, graph: Graph) -> Any:
    if not is_recorded(tangents):
        return _fused_call(control.checkpoint, graph, primals, tangents)
    varied, count = presence(tangents), len(primals)
    split = split_graph(graph, varied)

    def recompute(*values: Array) -> Any:
        again = [apply(control.barrier, x) for x in values[:count]]
        return split.tangents(
            evaluate(with_outputs(split.forward, split.residuals), again), values[count:]
        )

    operands = [*primals, *present(tangents)]
    slopes = _call_derived(control.call, graph, ("again", varied), recompute, operands, linear=True)
    return bind(control.checkpoint, primals, {"graph": graph}), slopes


def _nonzero_results(graph: Graph, varied: tuple[bool, ...]) -> tuple[bool, ...]:
    def find() -> tuple[bool, ...]:
        count, types = len(varied), [*input_types(graph), *_tangent_types(graph, varied)]
        staged = trace_over(
            lambda *values: jvp_graph(graph, values[:count], spread(varied, values[count:]))[1],
            types,
            "a derivative",
        )
        return presence(staged.structure.unflatten(staged.graph.outputs))

    return derived(graph, ("nonzero", varied), find)


def settle(
    flags: Sequence[bool], carries: int, after_one_iteration: Callable[[Any], Sequence[bool]]
) -> tuple[bool, ...]:
    """Grow a loop's flags until an iteration sets no new one among the carries."""
    current = tuple(flags)
    while True:
        reached = zip(current[:carries], after_one_iteration(current), strict=False)
        grown = (*(before or after for before, after in reached), *current[carries:])
        if grown == current:
            return current
        current = grown


def _filled_where(flags: Sequence[bool], tangents: Tangents, like: Sequence[Any]) -> list[Any]:
    """Return tangents that are present exactly where a flag is set, for as many as `like` has."""
    triples = zip(flags, tangents, like, strict=False)
    return [or_zeros(tangent, model) if flag else None for flag, tangent, model in triples]


@JVP_RULES.define(control.while_)
def _while(
    primals: Sequence[Array],
    tangents: Tangents,
    *,
    test: Graph,
    body: Graph,
    carries: int,
    counted: bool,
) -> Any:
    varied = settle(presence(tangents), carries, functools.partial(_nonzero_results, body))
    if not any(varied[:carries]):
        params = {"test": test, "body": body, "carries": carries, "counted": counted}
        return bind(control.while_, primals, params), [None] * carries
    if is_recorded(tangents):
        raise TypeError(
            f"{user_line()}: a loop whose length is not known while tracing (while_loop, or "
            "fori_loop with traced bounds) has no reverse-mode derivative. Use scan or fixed "
            "bounds, or jvp and jacfwd"
        )
    constants = primals[carries:]

    def step(state: Any) -> Any:
        results, slopes = jvp_graph(body, [*state[0], *constants], [*state[1], *tangents[carries:]])
        return results, _filled_where(varied, slopes, results)

    first = list(primals[:carries]), _filled_where(varied, tangents, primals[:carries])
    return loop_while(
        lambda state: evaluate(test, [*state[0], *constants])[0], step, first, counted
    )


@JVP_RULES.define(control.scan)
def _scan(
    primals: Sequence[Array],
    tangents: Tangents,
    *,
    body: Graph,
    carries: int,
    scanned: int,
    **along: Any,
) -> Any:
    varied = settle(presence(tangents), carries, functools.partial(_nonzero_results, body))
    end = carries + scanned
    first, xs, constants = list(primals[:carries]), list(primals[carries:end]), primals[end:]
    first_slopes, x_slopes = _filled_where(varied, tangents, first), list(tangents[carries:end])

    if not is_recorded(tangents):

        def step(state: Any, rows: Any) -> Any:
            values, slopes = (
                [*state[0], *rows[0], *constants],
                [*state[1], *rows[1], *tangents[end:]],
            )
            results, after = jvp_graph(body, values, slopes)
            state = results[:carries], _filled_where(varied, after, results[:carries])
            return state, (results[carries:], after[carries:])

        last, stacked = scan(step, (first, first_slopes), (xs, x_slopes), **along)
        return last[0] + stacked[0], last[1] + stacked[1]

    # Only a residual that changes between iterations, and is not a row of xs, has to be stacked.
    # Simplifying moves a select inside an update, which keeps the derivative's iterations short.
    split = split_graph(rewrite(body, Simplifier()), varied)
    row_inputs = split.forward.inputs[carries:end]
    changing = dependents(split.forward, split.forward.inputs[:end])
    made = (x for node in split.forward.nodes for x in node.outputs)
    unchanging = {x for x in (*split.forward.inputs, *made, *split.residuals) if x not in changing}
    kept, again = cheapest_cut(split.forward, split.residuals, {*unchanging, *row_inputs})
    read = dict.fromkeys([*split.residuals, *(x for node in again for x in node.inputs)])
    steady = [atom for atom in read if atom not in changing]
    unused: list[Any] = [None] * end
    fixed = evaluate(with_outputs(split.forward, steady), [*unused, *constants])
    params = {"body": _keeping(split, kept), "carries": carries, "scanned": scanned, **along}
    results, count = bind(control.scan, primals, params), len(body.outputs)

    def linear_step(state: Any, rows: Any) -> Any:
        known = dict(zip([*steady, *kept, *row_inputs], [*fixed, *rows[0]], strict=True))
        for node in again:
            (known[node.output],) = bind(
                node.primitive, [known[x] for x in node.inputs], node.params
            )
        residuals = [known[atom] for atom in split.residuals]
        after = split.tangents(residuals, [*state, *rows[1], *tangents[end:]])
        return _filled_where(varied, after, first), after[carries:]

    last, stacked = scan(linear_step, first_slopes, ([*results[count:], *xs], x_slopes), **along)
    return results[:count], last + stacked


@JVP_RULES.define(control.cond)
def _cond(primals: Sequence[Array], tangents: Tangents, *, branches: Sequence[Graph]) -> Any:
    (index, *operands), tangents = primals, tangents[1:]
    varied, types = presence(tangents), control.result_types(branches[0])
    nonzero = list(
        map(any, zip(*(_nonzero_results(graph, varied) for graph in branches), strict=True))
    )

    def choose(branch: Callable[[int], Any]) -> Any:
        return switch(index, [functools.partial(branch, n) for n in range(len(branches))])

    if not is_recorded(tangents):

        def both(number: int) -> Any:
            results, slopes = jvp_graph(branches[number], operands, tangents)
            return results, _filled_where(nonzero, slopes, types)

        return choose(both)

    splits = [split_graph(graph, varied) for graph in branches]

    def forward(number: int) -> Any:
        results = evaluate(_keeping(splits[number], _kept(splits[number])), operands)
        kept = [[zeros(atom.type) for atom in _kept(split)] for split in splits]
        kept[number] = results[len(types) :]
        return results[: len(types)], kept

    results, kept = choose(forward)

    def linear(number: int) -> Any:
        residuals = _residuals(splits[number], operands, kept[number])
        return _filled_where(nonzero, splits[number].tangents(residuals, tangents), types)

    return results, choose(linear)
