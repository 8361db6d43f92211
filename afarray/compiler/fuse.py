"""Groups a graph's nodes into kernels.

The graph is walked from its outputs back. By the time a node is reached, every kernel that reads
its result has said at which indices. The node is then either defined inside those kernels, which
passes the demand on to its operands, or stored by a kernel of a higher level, which runs earlier.
Stored values of one level and one shape share a kernel.
"""

from __future__ import annotations

from collections import defaultdict

from afarray.compiler.choices import Choices, Demands
from afarray.compiler.decompose import Decomposer
from afarray.compiler.draft import Draft
from afarray.compiler.expressions import Expr, Loop, depth, postorder, turns
from afarray.compiler.hazards import early_reads, reads_own_window
from afarray.compiler.indices import Index
from afarray.compiler.lower import (
    REDUCTIONS,
    Lowering,
    is_fusable,
    is_movement,
    partial_reduce,
    partial_scatter,
)
from afarray.compiler.program import Buffer, Copy, LibraryCall, Nested, Step, Store, View
from afarray.compiler.recurrence import find_recurrence
from afarray.compiler.views import find_view
from afarray.core.graph import Atom, Graph, Literal, Node, Variable, rewrite
from afarray.core.types import Shape
from afarray.ops import control, indexing, movement, reductions


class Fusion:
    """One walk over a decomposed graph."""

    def __init__(self, graph: Graph, choices: Choices) -> None:
        self.lowering = Lowering()
        self.refusals: list[str] = []
        self._choices = choices
        self._producers: dict[Atom, Node] = {v: node for node in graph.nodes for v in node.outputs}
        self._buffers: dict[Atom, Buffer] = {
            v: Buffer(v.type, v.on_host, v.donated) for v in graph.inputs
        }
        self._demands: dict[Atom, Demands] = defaultdict(dict)
        self._needed_at: dict[Atom, int] = {}  # the highest level that needs it in memory
        self._shared: dict[tuple[int, Loop | None], Draft] = {}
        self._levels: dict[int, list[Draft | LibraryCall | Nested | Copy]] = defaultdict(list)
        self._must_load: set[Atom] = set()  # values that no kernel may compute again
        self._early_reads = early_reads(graph)
        self._overwrites: dict[Node, tuple[int, Draft | None]] = {}  # the level, and any kernel

        self.inputs = [self._buffers[variable] for variable in graph.inputs]
        self.outputs = [(self._in_memory(atom, -1), atom.type) for atom in graph.outputs]
        for node in reversed(graph.nodes):
            self._place(node)

    def steps(self) -> list[Step | Copy]:
        """Return the steps in an order in which they can run."""
        return [
            step.finish(self.lowering, self._buffer) if isinstance(step, Draft) else step
            for level in sorted(self._levels, reverse=True)
            for step in self._levels[level]
        ]

    def _in_memory(self, atom: Atom, level: int) -> Buffer:
        """Have a value stored before the steps of `level` run."""
        while (node := self._producers.get(atom)) and node.primitive is movement.reshape:
            atom = node.inputs[0]  # buffers are dense, so a reshape is its operand's buffer
        if isinstance(atom, Literal) or atom.on_host:
            buffer = Buffer(atom.type)
            self._write(atom, buffer, level + 1, ())
            return buffer
        self._needed_at[atom] = max(self._needed_at.get(atom, level), level)
        return self._buffer(atom)

    def _buffer(self, atom: Atom) -> Buffer:
        if atom not in self._buffers:
            self._buffers[atom] = Buffer(atom.type)
        return self._buffers[atom]

    def _place(self, node: Node) -> None:
        for writer in self._early_reads.get(node, ()):
            self._order_before(node, writer)
        if is_fusable(node):
            self._place_fusable(node)
            return
        level = 1 + max(self._last_reader(variable) for variable in node.outputs)
        if node.primitive is partial_reduce:
            self._store(node, level)
        elif node.primitive is partial_scatter:
            self._scatter_in_pieces(node, level)
        elif node.primitive is movement.concat:
            self._concatenate(node, level)
        elif node.primitive in (indexing.update, indexing.scatter):
            self._replace_part(node, level)
        elif node.primitive is reductions.cumulate:
            self._cumulate(node, level)
        elif node.primitive in control.LOOPS_AND_BRANCHES:
            self._overwrites[node] = level, None
            if not (node.primitive is control.repeat and self._loop_inside_kernel(node, level)):
                self._nest(node, level)
        else:
            self._call_library(node, level)

    def _order_before(self, reader: Node, writer: Node) -> None:
        """Have a result stored before `writer` overwrites its operand, unless it is read sooner."""
        level, kernel = self._overwrites[writer]
        harmless = kernel and (not kernel.loops or reads_own_window(reader, writer))
        for variable in reader.outputs:
            late = [draft for draft in self._demands[variable] if draft.level <= level]
            if (
                variable in self._needed_at
                or not is_fusable(reader)
                or late != [kernel] * len(late)
                or (late and not harmless)
            ):
                self._needed_at[variable] = max(self._needed_at.get(variable, level), level)
                self._must_load.add(variable)

    def _nest(self, node: Node, level: int) -> None:
        def argument(atom: Atom) -> Buffer:
            on_host = isinstance(atom, Variable) and atom.on_host
            return self._buffer(atom) if on_host else self._in_memory(atom, level)

        def carry(atom: Atom) -> Buffer:
            if not (self._is_broadcast(atom) and atom.type.size):
                return self._in_memory(atom, level)
            buffer = Buffer(atom.type)
            self._start_as(atom, buffer, level)
            return buffer

        count = control.LEADING_SCALARS[node.primitive]
        end = count + node.params.get("carries", 0)
        scalars = [
            int(x.value) if isinstance(x, Literal) else argument(x) for x in node.inputs[:count]
        ]
        operands = list(map(carry, node.inputs[count:end]))
        operands += map(argument, node.inputs[end:])
        results = [self._buffer(variable) for variable in node.outputs]
        self._levels[level].append(Nested(node, scalars, operands, results))

    def _loop_inside_kernel(self, node: Node, level: int) -> bool:
        target = self._choices.target
        if len(node.inputs) + len(node.outputs) >= target.max_arguments:
            return False
        body = rewrite(node.params["body"], Decomposer(target))
        found = find_recurrence(self.lowering, node, body, list(map(self._buffer, node.outputs)))
        if found is None:
            return False
        for first, result in found.arrays:
            self._start_as(first, result, level)
        draft = self._new_draft(level, found.loops)
        draft.run_in_order()
        draft.definitions, draft.operations = found.definitions, found.operations
        draft.stores = found.stores
        draft.arguments.update(map(self._buffer, node.outputs))
        for element in found.elements:
            self._demand(draft, element, (element.detail,))
        return True

    def _call_library(self, node: Node, level: int) -> None:
        operands = []
        for atom in node.inputs:
            base, strides, start = find_view(self.lowering, self._producers, node, atom)
            operands.append(View(self._in_memory(base, level), atom.type, strides, start))
        results = [self._buffer(variable) for variable in node.outputs]
        self._levels[level].append(LibraryCall(node, operands, results))

    def _last_reader(self, variable: Variable) -> int:
        levels = [draft.level for draft in self._demands[variable]]
        return max([self._needed_at.get(variable, -1), *levels])

    def _place_fusable(self, node: Node) -> None:
        variable = node.output
        demands = self._demands[variable]
        needed = variable in self._needed_at
        reason = self._choices.refusal(node, demands)
        if variable in self._must_load:
            reason = "its operand is about to be overwritten"
        if reason is None and (is_movement(node) or not needed):
            for draft, elements in demands.items():
                self._define(node, draft, list(elements))
            demands.clear()
            if not needed:
                return
        if not variable.type.size or (demands and self._join_reader(node)):
            return
        if reason and not needed:
            self.refusals.append(f"{node.primitive} {variable.type} is stored: {reason}")
        self._store(node, self._last_reader(variable) + 1)

    def _define(self, node: Node, draft: Draft, elements: list[Expr]) -> None:
        """Compute these elements of a node's result inside a kernel."""
        looped = node.primitive is partial_reduce
        if node.primitive in REDUCTIONS:
            looped = not self._choices.unrolls(node, len(elements))
        if looped:
            draft.reductions += 1
            if draft.split is None:
                draft.split = depth(elements[0].scope)
        draft.arguments.discard(node.output)
        draft.operations += 0 if is_movement(node) else len(elements)
        for element in elements:
            definition = self.lowering.define(node, element.args, unroll=not looped)
            draft.definitions[element] = definition
            self._demand(draft, definition, node.inputs)

    def _demand(self, draft: Draft, expr: Expr, operands: tuple[Atom, ...]) -> None:
        """Note the elements of `operands` that an expression reads."""
        for part in postorder([expr]):
            if part.op == "element" and part.detail in operands:
                self._demands[part.detail].setdefault(draft, {})[part] = None
                draft.arguments.add(part.detail)

    def _add_store(self, draft: Draft, store: Store) -> None:
        draft.stores.append(store)
        draft.arguments.add(store.buffer)
        draft.operations += 1

    def _join_reader(self, node: Node) -> bool:
        """Store a value from the first kernel that reads it, if that visits each element once."""
        variable = node.output
        demands = self._demands[variable]
        draft = max(demands, key=lambda reader: reader.level)
        others = [reader.level for reader in demands if reader is not draft]
        if draft.level <= max([self._needed_at.get(variable, -1), *others]):
            return False
        elements = list(demands[draft])
        scope = elements[0].scope
        if self._shared.get((draft.level, draft.innermost)) is not draft or not draft.has_loop(
            scope
        ):
            return False
        addresses = [self.lowering.address(x.args, variable.type.shape) for x in elements]
        _, points = self.lowering.nest(tuple(loop.extent for loop in draft.loops[: depth(scope)]))
        point = self.lowering.address(points, tuple(x.high + 1 for x in points))
        covering = [self.lowering.linear([(point, len(elements))], n) for n in range(len(elements))]
        if turns(scope) * len(elements) != variable.type.size or set(addresses) != set(covering):
            return False
        if scope is not draft.innermost and draft.split != depth(scope):
            if draft.split is not None or not self._choices.can_split(draft, scope):
                return False
        if self._choices.refusal(node, {draft: demands[draft]}):
            return False
        if not self._choices.has_room(draft, len(node.inputs) + 1):
            return False
        if scope is not draft.innermost:
            draft.split = depth(scope)
        self._define(node, draft, elements)
        for address, element in zip(addresses, elements, strict=True):
            self._add_store(draft, Store(self._buffer(variable), address, element, scope))
        return True

    def _points(self, atom: Atom) -> tuple[tuple[Loop, ...], list[Index]]:
        """Return the loops that store a value, and the indices that each turn covers."""
        shape = atom.type.shape
        if isinstance(atom, Variable) and self._choices.writes_out_last_axis(atom):
            loops, index = self.lowering.nest(shape[:-1])
            return loops, [(*index, self.lowering.number(last)) for last in range(shape[-1])]
        loops, index = self.lowering.nest(shape)
        return loops, [index]

    def _new_draft(self, level: int, loops: tuple[Loop, ...]) -> Draft:
        draft = Draft(level, loops)
        self._levels[level].append(draft)
        return draft

    def _shared_draft(
        self, level: int, loops: tuple[Loop, ...], arguments: int, reduces: bool
    ) -> Draft:
        key = (level, loops[-1] if loops else None)
        draft = self._shared.get(key)
        if (
            draft is None
            or not self._choices.has_room(draft, arguments)
            or (reduces and draft.split not in (None, len(loops)))
        ):
            draft = self._shared[key] = self._new_draft(level, loops)
        return draft

    def _store(self, node: Node, level: int) -> None:
        variable = node.output
        loops, indices = self._points(variable)
        reduces = node.primitive in REDUCTIONS or node.primitive is partial_reduce
        draft = self._shared_draft(level, loops, len(node.inputs) + 1, reduces)
        elements = [self.lowering.element(variable, index) for index in indices]
        self._define(node, draft, elements)
        for element in elements:
            address = self.lowering.address(element.args, variable.type.shape)
            self._add_store(draft, Store(self._buffer(variable), address, element, draft.innermost))

    def _write(self, atom: Atom, buffer: Buffer, level: int, corner: Shape) -> None:
        """Store a value in the block of `buffer` that begins at `corner`."""
        lowering, shape = self.lowering, buffer.type.shape
        loops, indices = self._points(atom)
        draft = self._shared_draft(level, loops, 2, reduces=False)
        start = lowering.address([lowering.number(n) for n in corner], shape[: len(corner)])
        for index in indices:
            address = lowering.linear([(lowering.address(index, shape), 1), (start, 1)])
            element = lowering.element(atom, index)
            self._add_store(draft, Store(buffer, address, element, draft.innermost))
            self._demand(draft, element, (atom,))

    def _concatenate(self, node: Node, level: int) -> None:
        corner = [0] * node.output.type.ndim
        for piece in node.inputs:
            self._write(piece, self._buffer(node.output), level, tuple(corner))
            corner[node.params["axis"]] += piece.type.shape[node.params["axis"]]

    def _is_broadcast(self, atom: Atom) -> bool:
        return atom in self._producers and self._producers[atom].primitive is movement.broadcast

    def _start_as(
        self, atom: Atom, buffer: Buffer, level: int, covered: tuple[range, ...] = ()
    ) -> None:
        """Have a buffer hold a value when the next kernel of this level begins to change it."""
        if self._is_broadcast(atom):  # filling costs less than copying, and shares nothing
            self._write(atom, buffer, level + 1, ())
        else:
            self._levels[level].append(Copy(self._in_memory(atom, level), buffer, covered))

    def _replace_part(self, node: Node, level: int) -> None:
        lowering, (x, values, *where) = self.lowering, node.inputs
        whole, buffer = x.type.shape, self._buffer(node.output)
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
        self._start_as(x, buffer, level, covered)
        draft = self._new_draft(level, loops)
        self._overwrites[node] = level, draft
        value = lowering.element(values, index)
        store = Store(buffer, lowering.address(place, whole), value, draft.innermost)
        if node.primitive is indexing.scatter:
            store.guard = lowering.indices_in_range(whole, where, index)
            store.combine = None if node.params["op"] == "set" else node.params["op"]
            store.collides = not node.params["unique"]
            draft.refuses_reductions = True
        self._add_store(draft, store)
        for operand in store.operands:
            self._demand(draft, operand, (values, *where))

    def _scatter_in_pieces(self, node: Node, level: int) -> None:
        lowering, (values, *where), buffer = self.lowering, node.inputs, self._buffer(node.output)
        whole, op, chunk = (node.params[name] for name in ("shape", "op", "chunk"))
        loops, (piece, turn) = lowering.nest((buffer.type.shape[0], chunk))
        index = lowering.unravel(lowering.linear([(piece, chunk), (turn, 1)]), values.type.shape)
        place = (piece, *lowering.indirect_index(whole, where, index))
        store = Store(
            buffer,
            lowering.address(place, buffer.type.shape),
            lowering.element(values, index),
            loops[-1],
            guard=lowering.indices_in_range(whole, where, index),
            combine=op,
            collides=True,
            count=lowering.smaller(lowering.linear([(piece, -chunk)], values.type.size), chunk),
        )
        draft = self._new_draft(level, loops)
        draft.split, draft.refuses_reductions = 1, True
        self._add_store(draft, store)
        for operand in store.operands:
            self._demand(draft, operand, node.inputs)

    def _cumulate(self, node: Node, level: int) -> None:
        lowering, (x,), axis = self.lowering, node.inputs, node.params["axis"]
        shape = x.type.shape
        loops, moved = lowering.nest((*reductions.without_axes(shape, (axis,)), shape[axis]))
        index = (*moved[:axis], moved[-1], *moved[axis:-1])
        draft = self._new_draft(level, loops)
        draft.run_in_order()
        term = lowering.element(x, index)
        value = lowering.make("running", [term], term.dtype, (node.params["op"], loops[-1]))
        address = lowering.address(index, shape)
        self._add_store(draft, Store(self._buffer(node.output), address, value, loops[-1]))
        self._demand(draft, term, (x,))
