"""Places the nodes that decide for themselves where, or in what order, their results are stored."""

from __future__ import annotations

from afarray.compiler.fusion.draft import Draft
from afarray.compiler.fusion.drafts import Drafts
from afarray.compiler.primitives import combiner, partial_cumulate
from afarray.compiler.stages.expressions import Op
from afarray.compiler.stages.program import Store
from afarray.core.dtypes import BOOL, INT64
from afarray.core.graph import Node
from afarray.ops import elementwise, indexing, reductions


def concatenate(drafts: Drafts, node: Node, level: int) -> None:
    corner = [0] * node.output.type.ndim
    for piece in node.inputs:
        drafts.write(piece, drafts.buffer(node.output), level, tuple(corner))
        corner[node.params["axis"]] += piece.type.shape[node.params["axis"]]


def replace_part(drafts: Drafts, node: Node, level: int) -> Draft:
    lowering, (x, values, *where) = drafts.lowering, node.inputs
    whole, buffer = x.type.shape, drafts.buffer(node.output)
    loops, index = lowering.nest(values.type.shape)
    covered: tuple[range, ...] = ()
    if node.primitive is indexing.update:
        steps = node.params["steps"]
        place = lowering.window_index(whole, tuple(where), values.type.shape, steps, index)
        if set(steps) == {1}:  # wherever within its range the window turns out to start
            sides = zip(place, values.type.shape, strict=True)
            covered = tuple(range(p.high - count + 1, p.low + count) for p, count in sides)
    else:
        place = lowering.indirect_index(whole, where, index)
    # Other stores could keep a kernel from working in place only by reading the same array.
    shares = node.primitive is indexing.update and drafts.is_read_once(x)
    draft = drafts.shared(level, loops, len(node.inputs)) if shares else drafts.new(level, loops)
    draft.copies += drafts.start_as(x, buffer, level, covered)
    value = lowering.element(values, index)
    store = Store(buffer, lowering.address(place, whole), value, draft.innermost)
    if node.primitive is indexing.scatter:
        store.guard = lowering.indices_in_range(whole, where, index)
        store.combine = None if node.params["op"] == "set" else combiner(node)
        store.collides = not node.params["unique"]
        draft.refuses_reductions = True
    drafts.add_store(draft, store, (values, *where))
    return draft


def scatter_in_pieces(drafts: Drafts, node: Node, level: int) -> None:
    lowering, (values, *where), buffer = drafts.lowering, node.inputs, drafts.buffer(node.output)
    whole, chunk = node.params["shape"], node.params["chunk"]
    loops, (piece, within) = lowering.nest((buffer.type.shape[0], chunk))
    along, count = lowering.in_piece(piece, within, chunk, values.type.size)
    index = lowering.unravel(along, values.type.shape)
    place = (piece, *lowering.indirect_index(whole, where, index))
    store = Store(
        buffer,
        lowering.address(place, buffer.type.shape),
        lowering.element(values, index),
        loops[-1],
        guard=lowering.indices_in_range(whole, where, index),
        combine=combiner(node),
        collides=True,
        count=count,
    )
    draft = drafts.new(level, loops)
    draft.split, draft.refuses_reductions = 1, True
    drafts.add_store(draft, store, node.inputs)


def cumulate(drafts: Drafts, node: Node, level: int) -> None:
    """Each piece of the axis is a row. All but the first add in the total of those before."""
    lowering, x, axis, op = drafts.lowering, node.inputs[0], node.params["axis"], combiner(node)
    shape, dtype = x.type.shape, x.type.dtype
    chunk = node.params.get("chunk", shape[axis])
    rows = (*shape[:axis], -(-shape[axis] // chunk), *shape[axis + 1 :])
    loops, (*row, within) = lowering.nest((*rows, chunk))
    before, piece, after = row[:axis], row[axis], row[axis + 1 :]
    along, count = lowering.in_piece(piece, within, chunk, shape[axis])
    index = (*before, along, *after)
    value = lowering.make(Op.RUNNING, [lowering.element(x, index)], dtype, (op, loops[-1]))
    if node.primitive is partial_cumulate:
        number = lowering.make(Op.POSITION, [lowering.linear([(piece, 1)], -1)], INT64)
        total = lowering.element(
            node.inputs[1], (*before, lowering.clamp(number, 0, rows[axis] - 1), *after)
        )
        first = lowering.make(elementwise.less, [number, lowering.constant(0, INT64)], BOOL)
        nothing = lowering.constant(reductions.identity(op.name, dtype), dtype)
        carried = lowering.make(elementwise.select, [first, nothing, total], dtype)
        value = lowering.make(op, [carried, value], dtype)
    draft = drafts.new(level, loops)
    draft.run_in_order()
    address = lowering.address(index, shape)
    store = Store(drafts.buffer(node.output), address, value, loops[-1], count=count)
    drafts.add_store(draft, store, node.inputs)
