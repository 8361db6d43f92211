"""Loops and branches that are traced once and run on the device."""

from __future__ import annotations

import builtins
import operator
from collections.abc import Callable, Sequence
from typing import Any

from afarray.core.array import Array
from afarray.core.dtypes import BOOL, INT64
from afarray.core.graph import Graph, Variable
from afarray.core.location import user_line
from afarray.core.promotion import promoted_dtype, stays_weak
from afarray.core.pytree import flatten, map_leaves
from afarray.core.trace import is_traced
from afarray.core.types import ArrayType, array_type
from afarray.dispatch.active import current_device
from afarray.ops import control
from afarray.runtime.bind import bind, convert, evaluate
from afarray.runtime.operands import as_operand
from afarray.runtime.staging import Staged
from afarray.runtime.transfer import without_numpy
from afarray.transforms.common import input_types, operand_leaves, trace_over

_ABSENT: Any = object()


def _joined(types: Sequence[ArrayType]) -> ArrayType:
    """Return the type that values of these types promote to."""
    return array_type(types[0].shape, promoted_dtype(types, current_device()), stays_weak(types))


def _cast(values: Sequence[Array], types: Sequence[ArrayType]) -> list[Array]:
    return [convert(x, t.dtype, t.weak) for x, t in zip(values, types, strict=True)]


def _trace_body(
    step: Callable[..., tuple[Any, Any]], state: Any, rows: Sequence[ArrayType], name: str
) -> tuple[list[Array], Any, Staged]:
    """Trace `step(state, *rows)`, promoting the state until the step leaves its types alone.

    Return the promoted state's leaves, its structure, and the traced step.
    """
    carries, structure = operand_leaves(state)
    types, count = [x._type for x in carries], len(carries)
    while True:
        promoted = list(types)

        def body(*values: Array, types: Any = types, promoted: Any = promoted) -> tuple[Any, Any]:
            after, outputs = step(structure.unflatten(values[:count]), *values[count:])
            results, found = operand_leaves(after)
            if found != structure:
                raise TypeError(
                    f"{user_line()}: the body of {name} must return its state with the structure "
                    f"it came in, {structure}, not {found}"
                )
            for position, (before, x) in enumerate(zip(types, results, strict=True)):
                if x.shape != before.shape:
                    raise TypeError(
                        f"{user_line()}: the state of {name} must keep its shape, but the body "
                        f"turns leaf {position} from {before} into {x._type}. Start it at its "
                        "final shape, and fill it in with .at[...]"
                    )
                promoted[position] = _joined([before, x._type])
            return _cast(results, promoted), outputs

        staged = trace_over(body, [*types, *rows], name)
        if promoted == types:
            return _cast(carries, types), structure, staged
        types = promoted


def _sharing_inputs(staged: Sequence[Staged]) -> tuple[list[Graph], list[Array]]:
    """Give graphs the same inputs: their own, then all that any of them captured."""
    # Looked at once and held, since a waiting array changes its data when it is computed. For that
    # reason too, one graph may have captured an array twice.
    held = [[(x._peek(), x) for x in one.captured] for one in staged]
    captured: dict[Any, Array] = {}
    reads = []
    for one, pairs in zip(staged, held, strict=True):
        read: dict[Any, Variable] = {}
        variables = one.graph.inputs[len(one.graph.inputs) - len(pairs) :]
        for (data, x), variable in zip(pairs, variables, strict=True):
            key = variable if (id(data), x._type) in read else (id(data), x._type)
            read[key], captured[key] = variable, x
        reads.append(read)
    graphs = []
    for (graph, own, _), read in zip(staged, reads, strict=True):
        count = len(graph.inputs) - len(own)
        hidden = [read.get(key) or Variable(x._type) for key, x in captured.items()]
        graphs.append(Graph((*graph.inputs[:count], *hidden), graph.nodes, graph.outputs))
    return graphs, list(captured.values())


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
    unroll: int | bool = 1,
) -> tuple[Any, Any]:
    """Run `state, y = f(state, x)` along the first axis of `xs`; return the state and stacked ys.

    `unroll` is JAX's hint about speed. It changes no result, and the compiler does not need it.

    >>> total, sums = af.lax.scan(lambda s, x: (s + x, s + x), 0, xp.arange(4))
    >>> sums.tolist()
    [0, 1, 3, 6]
    """
    scanned, layout = operand_leaves(xs)
    if any(not x.ndim for x in scanned):
        raise ValueError("scan runs along the first axis of xs, and a 0-d value has none")
    lengths = {x.shape[0] for x in scanned} | (
        {operator.index(length)} if length is not None else set()
    )
    if len(lengths) != 1 or min(lengths) < 0:
        raise ValueError(
            f"scan needs one length, from xs or `length`, but it has {sorted(lengths)}"
        )

    def step(state: Any, *rows: Array) -> tuple[Any, Any]:
        result = f(state, layout.unflatten(rows))
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError(f"{user_line()}: the body of scan must return a pair (state, output)")
        return result[0], result[1]

    rows = [x._type.with_shape(x.shape[1:]) for x in scanned]
    carries, structure, staged = _trace_body(step, init, rows, "scan")
    params = {"body": staged.graph, "carries": len(carries), "scanned": len(scanned)}
    params |= {"length": lengths.pop(), "reverse": bool(reverse)}
    results = bind(control.scan, [*carries, *scanned, *staged.captured], params)
    state, outputs = staged.structure.unflatten(results)
    return structure.unflatten(state), outputs


def loop_while(
    test: Callable[[Any], Any], body: Callable[[Any], Any], state: Any, counted: bool
) -> Any:
    """`while_loop`, or with `counted` the kind whose state begins with a counter and its limit."""
    name = "fori_loop" if counted else "while_loop"
    carries, structure, stepped = _trace_body(lambda s: (body(s), None), state, [], name)

    def holds(*values: Array) -> Array:
        verdict = test(structure.unflatten(values))
        if not flatten(verdict)[1].is_leaf() or as_operand(verdict)._type.shape:
            raise TypeError(
                f"{user_line()}: the condition of while_loop must return one truth value; reduce "
                "an array with xp.any or xp.all"
            )
        return convert(as_operand(verdict), BOOL)

    tested = trace_over(holds, [x._type for x in carries], name)
    graphs, captured = _sharing_inputs([tested, stepped])
    params = {"test": graphs[0], "body": graphs[1], "carries": len(carries), "counted": counted}
    return structure.unflatten(bind(control.while_, [*carries, *captured], params))


def while_loop(
    cond_fun: Callable[[Any], Any], body_fun: Callable[[Any], Any], init_val: Any
) -> Any:
    """Replace a state by `body_fun(state)` while `cond_fun(state)` holds, and return it."""
    return loop_while(cond_fun, body_fun, init_val, counted=False)


def fori_loop(
    lower: Any,
    upper: Any,
    body_fun: Callable[[Any, Any], Any],
    init_val: Any,
    *,
    unroll: int | bool | None = None,
) -> Any:
    """Replace a state by `body_fun(i, state)` for each `i` from `lower` up to `upper`.

    The bounds may be traced, but then the loop has no reverse-mode derivative.
    """
    bounds = [as_operand(lower), as_operand(upper)]
    if any(bound.ndim or bound.dtype.kind not in "iu" for bound in bounds):
        raise TypeError(
            f"fori_loop needs integer bounds, not {bounds[0]._type} and {bounds[1]._type}"
        )
    index = _joined([bound._type for bound in bounds])
    if index.dtype.kind == "f":
        index = array_type((), INT64)
    if any(is_traced(bound) for bound in bounds):
        return loop_while(
            lambda state: state[0] < state[1],
            lambda state: (state[0] + 1, state[1], body_fun(state[0], state[2])),
            (*_cast(bounds, [index] * 2), init_val),
            counted=True,
        )[2]

    def step(state: Any, _: None) -> tuple[Any, None]:
        return (state[0] + 1, body_fun(state[0], state[1])), None

    first, length = convert(bounds[0], index.dtype, index.weak), int(bounds[1]) - int(bounds[0])
    return scan(step, (first, init_val), length=max(length, 0), unroll=unroll or 1)[0][1]


def switch(
    index: Any, branches: Sequence[Callable[..., Any]], *operands: Any, operand: Any = _ABSENT
) -> Any:
    """Return `branches[index](*operands)`, running only that branch. The index is clamped."""
    if operand is not _ABSENT and operands:
        raise TypeError("give operands by position, or one as operand=, but not both")
    number, operands = as_operand(index), operands if operand is _ABSENT else (operand,)
    if number.ndim or number.dtype.kind not in "biu" or not branches:
        raise TypeError(f"switch needs a branch and an integer scalar, and has {number._type}")
    values, structure = operand_leaves(operands)
    types = [x._type for x in values]
    staged = [
        trace_over(lambda *xs, branch=branch: branch(*structure.unflatten(xs)), types, "cond")
        for branch in branches
    ]
    graphs, captured = _sharing_inputs(staged)
    results = [control.result_types(graph) for graph in graphs]
    layouts = [one.structure.unflatten(found) for one, found in zip(staged, results, strict=True)]
    for one, found in zip(staged, results, strict=True):
        shapes = [[t.shape for t in side] for side in (found, results[0])]
        if one.structure != staged[0].structure or shapes[0] != shapes[1]:
            raise TypeError(
                f"{user_line()}: all branches must return the same structure and shapes, but they "
                f"return {' and '.join(builtins.map(str, layouts))}"
            )
    joined = [_joined(column) for column in zip(*results, strict=True)]
    for position, graph in enumerate(graphs):
        if results[position] != joined:
            graphs[position] = trace_over(
                lambda *xs, graph=graph: _cast(evaluate(graph, xs), joined),
                input_types(graph),
                "cond",
            ).graph
    number = convert(number.clip(0, len(branches) - 1), INT64)
    outputs = bind(control.cond, [number, *values, *captured], {"branches": tuple(graphs)})
    return staged[0].structure.unflatten(outputs)


def cond(
    pred: Any,
    true_fun: Callable[..., Any],
    false_fun: Callable[..., Any],
    *operands: Any,
    operand: Any = _ABSENT,
) -> Any:
    """Return `true_fun(*operands)` or `false_fun(*operands)`, running only the one chosen."""
    verdict = as_operand(pred)
    if verdict.ndim:
        raise TypeError(
            f"{user_line()}: cond needs one truth value, not {verdict._type}; use xp.where to "
            "choose element by element"
        )
    return switch(convert(verdict, BOOL), [false_fun, true_fun], *operands, operand=operand)


def stop_gradient(x: Any) -> Any:
    """Return the same values, with a derivative of zero."""

    def stop(leaf: Any) -> Any:
        return bind(control.stop_gradient, [leaf], {})[0] if is_traced(leaf) else leaf

    return map_leaves(stop, without_numpy(x))
